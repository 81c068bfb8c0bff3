// A run's answer: the finding that says in two lines what the run found, over all its GPUs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

inline constexpr std::string_view kAnswerCode = "answer";

struct Answer {
  // The most important first. Those that do not fit are left off.
  std::vector<std::string> sentences;
  std::map<std::string, double> values;
};

// Null if the run has none.
const v1::Finding* FindAnswer(const v1::Run& run);

// Whether the text fits two lines of 100 columns.
bool FitsAnswer(const std::string& text);
// As many of the sentences as fit before `ending`. If not even the first does, it is cut short.
std::string AnswerText(const std::vector<std::string>& sentences, const std::string& ending = "");

// Names the run's warnings other than verdicts, such as "Warnings: disturbed and noisy.".
std::string WarningsInWords(const v1::Run& run);

// Also for a check that ended early: a GPU without a verdict is named, and never counted as good.
Answer AnswerCheck(const v1::Run& run);

// The same from one record for each GPU.
Answer AnswerVerdicts(const std::vector<v1::CheckRecord>& records);

}  // namespace gpuferry
