#include "server/daemon/store/database.h"

#include <absl/cleanup/cleanup.h>
#include <sqlite3.h>

#include "common/base/text.h"
#include "common/model/errors.h"

namespace gpuferry {
namespace {

int Bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, index, *number);
  if (const auto* text = std::get_if<std::string>(&value))
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), nullptr, SQLITE_UTF8);
  if (const auto* blob = std::get_if<Blob>(&value))
    return sqlite3_bind_blob64(statement, index, blob->bytes.data(), blob->bytes.size(), nullptr);
  return sqlite3_bind_null(statement, index);
}

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::Bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string(data, sqlite3_column_bytes(statement_, column));
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(path.c_str(), &handle,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  std::unique_ptr<Database> database(new Database(path, handle));
  RETURN_IF_ERROR(database->StatusOf(result));
  sqlite3_busy_timeout(handle, 2000);
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

absl::Status Database::Execute(const std::string& sql, const std::vector<SqlValue>& values,
                               const RowReader& read) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr)
    RETURN_IF_ERROR(StatusOf(sqlite3_prepare_v2(handle_, sql.c_str(), -1, &statement, nullptr)));
  const absl::Cleanup reset = [&] { sqlite3_reset(statement); };
  for (size_t i = 0; i < values.size(); ++i)
    RETURN_IF_ERROR(StatusOf(Bind(statement, static_cast<int>(i + 1), values[i])));
  for (;;) {
    const int result = sqlite3_step(statement);
    if (result != SQLITE_ROW) return StatusOf(result);
    if (read) RETURN_IF_ERROR(read(Row(statement)));
  }
}

absl::StatusOr<int64_t> Database::Integer(const std::string& sql,
                                          const std::vector<SqlValue>& values) {
  int64_t value = 0;
  RETURN_IF_ERROR(Execute(sql, values, [&](const Row& row) {
    value = row.Integer(0);
    return absl::OkStatus();
  }));
  return value;
}

absl::Status Database::ExecuteScript(const std::string& sql) {
  return StatusOf(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::Transaction(const std::function<absl::Status()>& body) {
  RETURN_IF_ERROR(Execute("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = Execute("COMMIT");
  // After a full disk, SQLite may or may not have rolled back by itself.
  if (sqlite3_get_autocommit(handle_) == 0) Execute("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Database::StatusOf(int result) const {
  const std::string history = "the history " + Quoted(path_);
  switch (result & 0xFF) {
    case SQLITE_OK:
    case SQLITE_DONE:
      return absl::OkStatus();
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return Failure(v1::ERROR_REASON_HISTORY_UNUSABLE,
                     fmt::format("cannot write {}: {}", history, sqlite3_errmsg(handle_)),
                     "the disk may be full; free some space, and nothing stored so far is lost");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return Failure(v1::ERROR_REASON_HISTORY_DAMAGED,
                     fmt::format("{} is damaged: {}", history, sqlite3_errmsg(handle_)),
                     "it was left as it is; restore it from a backup, try sqlite3's "
                     ".recover, or move it away to start afresh");
    default:
      return Failure(v1::ERROR_REASON_HISTORY_UNUSABLE,
                     fmt::format("cannot use {}: {}", history, sqlite3_errmsg(handle_)));
  }
}

}  // namespace gpuferry
