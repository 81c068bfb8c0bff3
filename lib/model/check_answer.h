// A check's verdicts in a few sentences, the worst first.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/check.pb.h"
#include "lib/model/answers.h"

namespace gpuferry {

// Also for a check that ended early: a GPU without a verdict is named, and never counted as good.
Answer AnswerCheck(const v1::Run& run);

// The same from one record for each GPU.
Answer AnswerVerdicts(const std::vector<v1::CheckRecord>& records);

}  // namespace gpuferry
