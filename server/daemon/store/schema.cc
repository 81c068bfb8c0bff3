#include "server/daemon/store/schema.h"

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr int64_t kApplicationId = 0x47504652;  // "GPFR"

// What each format adds to the one before. A released format's text never changes, since Verify
// compares it with the file's.
constexpr std::array<const char*, kFormat> kTables = {
    R"sql(
  CREATE TABLE runs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    request_id TEXT UNIQUE,
    created INTEGER NOT NULL,      -- microseconds since 1970
    simulated INTEGER NOT NULL,
    experiment INTEGER NOT NULL,   -- gpuferry.v1.Experiment
    recipe TEXT,
    state INTEGER NOT NULL,        -- gpuferry.v1.RunState
    baseline INTEGER NOT NULL DEFAULT 0,
    last_sequence INTEGER NOT NULL,
    measurements INTEGER NOT NULL DEFAULT 0,
    summary BLOB NOT NULL          -- gpuferry.v1.Run without measurements and findings
  );
  CREATE INDEX runs_by_state ON runs (state);
  CREATE INDEX runs_by_experiment ON runs (experiment);
  CREATE INDEX runs_by_recipe ON runs (recipe) WHERE recipe IS NOT NULL;
  CREATE INDEX runs_by_time ON runs (created);
  CREATE INDEX baselines ON runs (experiment) WHERE baseline;

  CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    body BLOB NOT NULL,            -- gpuferry.v1.Event
    PRIMARY KEY (run, sequence)
  ) WITHOUT ROWID;

  CREATE TABLE labels (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
  ) WITHOUT ROWID;
  CREATE INDEX labels_by_value ON labels (key, value, run);

  CREATE TABLE checks (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    gpu_uuid TEXT NOT NULL,
    standard INTEGER NOT NULL,
    verdict INTEGER NOT NULL,      -- gpuferry.v1.Verdict
    body BLOB NOT NULL             -- gpuferry.v1.CheckRecord
  );
  CREATE INDEX checks_by_run ON checks (run);
  CREATE INDEX checks_by_gpu ON checks (gpu_uuid) WHERE standard;

  CREATE TABLE latest (
    gpu_uuid TEXT NOT NULL,
    standard INTEGER NOT NULL,
    series TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    body BLOB NOT NULL,            -- gpuferry.v1.Measurement
    PRIMARY KEY (gpu_uuid, standard, series)
  ) WITHOUT ROWID;
  CREATE INDEX latest_by_run ON latest (run);
)sql",
    // In format 2, each record also has a checksum, and the fields that Upgrade adds.
    R"sql(
  CREATE TABLE health (
    simulated INTEGER NOT NULL,
    body BLOB NOT NULL             -- gpuferry.stored.v1.GpuRecord
  );
)sql"};

// A user may have added tables or indexes.
absl::Status VerifyTables(Database& database, int64_t version) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> model, Database::Open(":memory:"));
  for (int64_t step = 0; step < version; ++step)
    RETURN_IF_ERROR(model->ExecuteScript(kTables.at(step)));
  ASSIGN_OR_RETURN(const int64_t objects, database.Integer("SELECT count(*) FROM sqlite_master"));
  if (version == 0 && objects > 0) return Damaged(database.path(), "it has no format number");
  return model->Execute(
      "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL", {},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(
            const int64_t same,
            database.Integer("SELECT count(*) FROM sqlite_master WHERE sql = ?", {row.Bytes(1)}));
        return same > 0
                   ? absl::OkStatus()
                   : Damaged(database.path(), "the definition of " + row.Bytes(0) + " has changed");
      });
}

absl::Status VerifyRecords(Database& database, int64_t version, const RecordColumn& records) {
  return database.Execute(
      fmt::format("SELECT {} FROM {}", records.column, records.table), {}, [&](const Row& row) {
        const std::string record = row.Bytes(0);
        if (MatchesChecksum(record) || (version == 1 && records.upgraded(record)))
          return absl::OkStatus();
        return Damaged(database.path(),
                       fmt::format("a record in its {} is not as written", records.table));
      });
}

}  // namespace

absl::StatusOr<int64_t> FormatOf(Database& database) {
  const std::string& path = database.path();
  ASSIGN_OR_RETURN(const int64_t tables, database.Integer("SELECT count(*) FROM sqlite_master"));
  ASSIGN_OR_RETURN(const int64_t application, database.Integer("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, database.Integer("PRAGMA user_version"));
  if ((tables > 0 && application != kApplicationId) || version < 0) {
    return WithHint(
        Error(absl::StatusCode::kFailedPrecondition, "{} is not a gpuferry history", Quoted(path)),
        "move it away, or use another --state-dir");
  }
  if (version > kFormat) {
    return WithHint(
        Error(absl::StatusCode::kFailedPrecondition,
              "the history {} has format {}, from a newer gpuferry; this one reads up to format {}",
              Quoted(path), version, kFormat),
        "upgrade gpuferry, or use another --state-dir");
  }
  return version;
}

absl::Status Verify(Database& database) {
  RETURN_IF_ERROR(database.Execute("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
    return row.Bytes(0) == "ok" ? absl::OkStatus()
                                : Damaged(database.path(), Split(row.Bytes(0), '\n').back());
  }));
  ASSIGN_OR_RETURN(const int64_t version, database.Integer("PRAGMA user_version"));
  RETURN_IF_ERROR(VerifyTables(database, version));
  if (version == 0) return absl::OkStatus();
  for (const RecordColumn& records : kRecordColumns)
    RETURN_IF_ERROR(VerifyRecords(database, version, records));
  if (version > 1) RETURN_IF_ERROR(VerifyRecords(database, version, {"health", "body"}));
  ASSIGN_OR_RETURN(const int64_t incomplete,
                   database.Integer("SELECT count(*) FROM runs WHERE last_sequence != (SELECT "
                                    "count(*) FROM events WHERE run = serial)"));
  return incomplete == 0
             ? absl::OkStatus()
             : Damaged(database.path(), "events of " + Counted(incomplete, "run") + " are missing");
}

absl::Status UpdateTables(Database& database) {
  ASSIGN_OR_RETURN(const int64_t version, FormatOf(database));
  for (int64_t step = version; step < kFormat; ++step)
    RETURN_IF_ERROR(database.ExecuteScript(kTables.at(step)));
  return database.ExecuteScript(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, kFormat));
}

}  // namespace gpuferry
