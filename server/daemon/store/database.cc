#include "server/daemon/store/database.h"

#include <absl/cleanup/cleanup.h>
#include <sqlite3.h>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr const char* kNoRoomPayload = "gpuferry/no-room";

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

absl::Status Damaged(const std::string& path, std::string_view how) {
  return Failure(v1::ERROR_REASON_HISTORY_DAMAGED,
                 fmt::format("the history {} is damaged: {}", Quoted(path), Printable(how)),
                 fmt::format("with no daemon running there, save what can be read with: gpuferryd "
                             "--rescue --state-dir {}",
                             Quoted(path.substr(0, path.rfind('/')))));
}

bool IsOutOfRoom(const absl::Status& status) {
  return status.GetPayload(kNoRoomPayload).has_value();
}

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
  sqlite3_extended_result_codes(handle, 1);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return database;
}

bool Database::HasMoved() {
  int moved = 0;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Database::CheckpointOnClose() {
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

absl::Status Database::Execute(const std::string& sql, const SqlValues& values,
                               const RowReader& read) {
  absl::Status status = Step(sql, values, read);
  if (on_damage_ && ReasonOf(status) == v1::ERROR_REASON_HISTORY_DAMAGED) on_damage_(status);
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

absl::Status Database::Step(const std::string& sql, const SqlValues& values,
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
    if (read) RETURN_IF_ERROR(read(Row(statement, path_)));
  }
}

absl::StatusOr<std::vector<int64_t>> Database::Integers(const std::string& sql,
                                                        const SqlValues& values) {
  return Select<int64_t>(sql, values, [](const Row& row) { return row.Integer(0); });
}

absl::StatusOr<int64_t> Database::Integer(const std::string& sql, const SqlValues& values) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> column, Integers(sql, values));
  return column.empty() ? 0 : column.front();
}

absl::Status Database::Define(const std::string& name, Function* function) {
  const auto call = [](sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
    const auto* data = static_cast<const char*>(sqlite3_value_blob(arguments[0]));
    const std::string_view blob(data, sqlite3_value_bytes(arguments[0]));
    if (const auto result = reinterpret_cast<Function*>(sqlite3_user_data(context))(blob))
      sqlite3_result_blob64(context, result->data(), result->size(), SQLITE_TRANSIENT);
  };
  return StatusOf(sqlite3_create_function(handle_, name.c_str(), 1, SQLITE_UTF8,
                                          reinterpret_cast<void*>(function), call, nullptr,
                                          nullptr));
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
  const int kind = result & 0xFF;
  if (kind == SQLITE_OK || kind == SQLITE_DONE) return absl::OkStatus();
  const char* cause = sqlite3_errmsg(handle_);
  // Every statement is right for an intact file, so a plain error is damage too.
  if (kind == SQLITE_ERROR || kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB ||
      result == SQLITE_IOERR_READ)
    return Damaged(path_, cause);
  if (kind != SQLITE_FULL && kind != SQLITE_IOERR) {
    return Failure(v1::ERROR_REASON_HISTORY_UNUSABLE,
                   fmt::format("cannot use the history {}: {}", Quoted(path_), cause),
                   kind == SQLITE_BUSY
                       ? "close the other program that has it open"
                       : "check that the daemon's user may write it and its folder");
  }
  absl::Status status =
      Failure(v1::ERROR_REASON_HISTORY_UNUSABLE,
              fmt::format("cannot write the history {}: {}", Quoted(path_), cause));
  status.SetPayload(kNoRoomPayload, absl::Cord());
  return status;
}

}  // namespace gpuferry
