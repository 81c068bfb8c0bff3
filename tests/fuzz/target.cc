#include "tests/fuzz/target.h"

#include "lib/base/text.h"

namespace gpuferry {

bool Accepted(const absl::Status& status) {
  const std::string message = MessageOf(status);
  if (!status.ok() && (message.empty() || message.size() > 4000 || Printable(message) != message)) {
    fputs(("a bad refusal: " + Printable(message) + "\n").c_str(), stderr);
    std::abort();
  }
  return status.ok();
}

}  // namespace gpuferry

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  gpuferry::Fuzz({data, size});
  return 0;
}
