// For people. client/render lays the text out.

#include "lib/output/formats/format.h"

namespace gpuferry::output {
namespace {

std::string WriteTable(const Output& output) { return output.text(); }

}  // namespace

extern const Format kTableFormat = {"table", WriteTable};

}  // namespace gpuferry::output
