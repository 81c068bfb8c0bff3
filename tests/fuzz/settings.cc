// A config file.
#include "lib/base/units.h"
#include "lib/flags/command_line.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  std::string text;
  std::vector<std::string> list;
  bool on = false;
  uint64_t size = 0;
  Accepted(ApplyToml({{"--listen", "ADDRESS", "", Into(text)},
                      {"--label", "KEY=VALUE", "", Append(list), false, true},
                      {"--insecure", "", "", Into(on)},
                      {"--max-host-memory", "SIZE", "", Into(size, ParseBytes)}},
                     input, {}));
}

}  // namespace gpuferry
