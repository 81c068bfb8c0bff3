// The whole message, as canonical proto JSON.

#include "common/model/json.h"

#include "client/formats/format.h"

namespace gpuferry {
namespace {

std::string Write(const Output& output) { return ToJson(output.whole, JsonLayout::kIndented); }

}  // namespace

extern const Format kJsonFormat = {"json", Write};

}  // namespace gpuferry
