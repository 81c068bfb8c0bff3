// Writing findings down.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// Adds to the finding that was just made, and is invalid after the next one is added. Empty texts
// and values that are not finite are left out.
class FindingBuilder {
 public:
  explicit FindingBuilder(v1::Finding& finding) : finding_(finding) {}

  FindingBuilder& Advise(const std::string& advice) { return AdviseIf(!advice.empty(), advice); }
  FindingBuilder& AdviseIf(bool applies, const std::string& advice);
  FindingBuilder& Subject(const std::string& key, const std::string& value);
  // Takes the named fields of a measurement as the subject.
  FindingBuilder& Subject(const v1::Measurement& m, const std::vector<std::string>& fields);

  template <typename Number>
  FindingBuilder& Value(const std::string& name, Number number) {
    const auto value = static_cast<double>(number);
    if (std::isfinite(value)) (*finding_.mutable_values())[name] = value;
    return *this;
  }

  // For the fields that few findings have.
  v1::Finding& operator*() { return finding_; }
  v1::Finding* operator->() { return &finding_; }

 private:
  v1::Finding& finding_;
};

// The findings about one GPU, or about none.
class Findings {
 public:
  explicit Findings(std::optional<uint32_t> gpu = std::nullopt) : gpu_(gpu) {}

  // `code` is a stable snake_case name for programs. The message gets a capital letter, and clients
  // name the GPU if it does not.
  template <typename... Args>
  FindingBuilder Add(const std::string& code, fmt::format_string<Args...> message, Args&&... args) {
    return Append(code, v1::SEVERITY_INFO, fmt::format(message, std::forward<Args>(args)...));
  }
  template <typename... Args>
  FindingBuilder Warn(const std::string& code, fmt::format_string<Args...> message,
                      Args&&... args) {
    return Append(code, v1::SEVERITY_WARNING, fmt::format(message, std::forward<Args>(args)...));
  }

  const std::vector<v1::Finding>& list() const { return list_; }

 private:
  FindingBuilder Append(const std::string& code, v1::Severity severity, std::string message);

  std::optional<uint32_t> gpu_;
  std::vector<v1::Finding> list_;
};

// The finding that sums up a run.
v1::Finding AnswerFinding(const std::string& text,
                          const std::map<std::string, double>& values = {});

}  // namespace gpuferry
