// Which stored checks stand in for the GPUs that a check found busy.
#pragma once

#include "server/daemon/store/store.h"

namespace gpuferry {

// `host` has the GPUs under the numbers that they have now.
absl::StatusOr<v1::GetStoredChecksResponse> ChooseStoredChecks(
    const v1::GetStoredChecksRequest& request, const v1::Environment& host, Store& store);

}  // namespace gpuferry
