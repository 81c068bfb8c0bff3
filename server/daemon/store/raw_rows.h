// Reads a damaged SQLite file page by page, as https://sqlite.org/fileformat2.html describes it.
// SQL cannot reach the rows below a damaged page, and SQLite's recovery is not in its library.
#pragma once

#include <functional>
#include <optional>

#include "lib/base/files.h"
#include "server/daemon/store/database.h"

namespace gpuferry {

// A row of some table or index. Only its shape can tell which.
struct RawRow {
  // Absent in an index, and in a table without rowids.
  std::optional<int64_t> rowid;
  SqlValues columns;
};

// Visits every row that can be read from the file and its write-ahead log, in no order, and perhaps
// with damaged values. Either may be invalid. An error from `visit` ends that.
absl::Status VisitRawRows(Fd file, Fd log, const std::function<absl::Status(const RawRow&)>& visit);

}  // namespace gpuferry
