// Fills in the fields that a stored message is too old to have. The history's migration and the
// readers of saved files call these, so no other code meets an old message. Python's _saved.py does
// the same.
#pragma once

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Each only adds fields, and leaves a message that is up to date as it is.
void Upgrade(v1::Measurement& measurement);
void Upgrade(v1::CheckRecord& record);
void Upgrade(v1::Event& event);
void Upgrade(v1::Run& run);

}  // namespace gpuferry
