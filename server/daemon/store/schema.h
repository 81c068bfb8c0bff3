// The history's tables.
#pragma once

#include <array>

#include "server/daemon/store/database.h"

namespace gpuferry {

inline constexpr int64_t kFormat = 2;

// A column that holds records of runs.
struct RecordColumn {
  std::string_view table;
  std::string_view column;
  // The column with the run's serial number.
  std::string_view run_column;
  Database::Function* upgraded;
};

inline constexpr std::array kRecordColumns = std::to_array<RecordColumn>({
    {"runs", "summary", "serial", UpgradedRecord<v1::Run>},
    {"events", "body", "run", UpgradedRecord<v1::Event>},
    {"checks", "body", "run", UpgradedRecord<v1::CheckRecord>},
    {"latest", "body", "run", UpgradedRecord<v1::Measurement>},
});

// 0 for a file without tables. Refuses one from a newer release or from another program.
absl::StatusOr<int64_t> FormatOf(Database& database);

// Reads every page and every record, and fails at the first that is damaged.
absl::Status Verify(Database& database);

// Adds the tables that the file's format lacks, and sets it to kFormat. Call it in a transaction.
absl::Status UpdateTables(Database& database);

}  // namespace gpuferry
