// The whole message, as canonical proto JSON.

#include "lib/model/json.h"

#include "lib/output/formats/format.h"

namespace gpuferry::output {
namespace {

std::string WriteJson(const Output& output) { return ToJson(output.whole, JsonLayout::kIndented); }

}  // namespace

extern const Format kJsonFormat = {"json", WriteJson};

}  // namespace gpuferry::output
