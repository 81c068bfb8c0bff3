#pragma once

#include "server/daemon/store/database.h"

namespace gpuferry {

// Creates the tables or brings them up to date. A file from a newer release or from another program
// is refused, and left as it is.
absl::Status PrepareSchema(Database& database, const std::string& path);

}  // namespace gpuferry
