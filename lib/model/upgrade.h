// Release 1 gave verdicts and causes only as text. Whatever reads its histories, its saved runs or
// its daemon's answers calls these, so that no other code has to parse that text.
#pragma once

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Each fills in the typed fields from the text, and leaves a message that has them as it is.
void Upgrade(v1::Finding& finding);
void Upgrade(v1::CheckRecord& record);
void Upgrade(v1::Run& run);

}  // namespace gpuferry
