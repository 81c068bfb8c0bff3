#include "lib/model/findings.h"

#include <absl/strings/ascii.h>

#include "lib/model/answers.h"
#include "lib/model/cases.h"

namespace gpuferry {

FindingBuilder& FindingBuilder::AdviseIf(bool applies, const std::string& advice) {
  if (applies) finding_.set_advice(advice);
  return *this;
}

FindingBuilder& FindingBuilder::Subject(const std::string& key, const std::string& value) {
  if (!value.empty()) (*finding_.mutable_subject())[key] = value;
  return *this;
}

FindingBuilder& FindingBuilder::Subject(const v1::Measurement& m,
                                        const std::vector<std::string>& fields) {
  for (const std::string& field : fields) Subject(field, FieldText(m, field));
  return *this;
}

FindingBuilder Findings::Append(const std::string& code, v1::Severity severity,
                                std::string message) {
  message[0] = absl::ascii_toupper(message[0]);
  v1::Finding& finding = list_.emplace_back();
  finding.set_code(code);
  finding.set_severity(severity);
  finding.set_message(message);
  if (gpu_) finding.set_gpu(*gpu_);
  return FindingBuilder(finding);
}

v1::Finding AnswerFinding(const std::string& text, const std::map<std::string, double>& values) {
  Findings findings;
  FindingBuilder answer = findings.Add(std::string(kAnswerCode), "{}", text);
  for (const auto& [name, value] : values) answer.Value(name, value);
  return *answer;
}

}  // namespace gpuferry
