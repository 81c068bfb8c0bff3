// One SQLite connection. Values reach SQL only as bound parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "lib/base/status.h"
#include "lib/model/errors.h"
#include "server/daemon/store/record.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuferry {

struct Blob {
  std::string bytes;
};
using SqlValue = std::variant<std::nullptr_t, int64_t, std::string, Blob>;
using SqlValues = std::vector<SqlValue>;

// The error for a history that needs a rescue.
absl::Status Damaged(const std::string& path, std::string_view how);

// Whether a write failed in the way that it does on a full disk.
bool IsOutOfRoom(const absl::Status& status);

class Row {
 public:
  Row(sqlite3_stmt* statement, const std::string& path) : statement_(statement), path_(path) {}
  int64_t Integer(int column) const;
  std::string Bytes(int column) const;

  template <typename Message>
  absl::StatusOr<Message> Parse(int column) const {
    Message message;
    if (!ParseRecord(Bytes(column), message)) return Damaged(path_, "a record is not as written");
    return message;
  }

 private:
  sqlite3_stmt* statement_;
  const std::string& path_;
};

// For one thread at a time.
class Database {
 public:
  // An error from it ends the query with that error. CANCELLED only ends it.
  using RowReader = std::function<absl::Status(const Row&)>;
  // From a blob to a blob or NULL.
  using Function = std::optional<std::string>(std::string_view);

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }
  // Whether the path no longer leads to the file that is open.
  bool HasMoved();
  // Without this, closing leaves the file and its log as they are.
  void CheckpointOnClose();
  // `listener` gets each error that says that the history is damaged.
  void OnDamage(std::function<void(const absl::Status&)> listener) {
    on_damage_ = std::move(listener);
  }

  // Runs one statement to its end, so that no cursor stays open to hold up a checkpoint.
  absl::Status Execute(const std::string& sql, const SqlValues& values = {},
                       const RowReader& read = nullptr);
  absl::Status ExecuteScript(const std::string& sql);

  // What `read` makes of each row.
  template <typename T, typename Reader>
  absl::StatusOr<std::vector<T>> Select(const std::string& sql, const SqlValues& values,
                                        const Reader& read) {
    std::vector<T> all;
    RETURN_IF_ERROR(Execute(sql, values, [&](const Row& row) -> absl::Status {
      ASSIGN_OR_RETURN(all.emplace_back(), absl::StatusOr<T>(read(row)));
      return absl::OkStatus();
    }));
    return all;
  }
  // These read the first column: of each row; or of the first row, and 0 if there is none.
  template <typename Message>
  absl::StatusOr<std::vector<Message>> Records(const std::string& sql, const SqlValues& values) {
    return Select<Message>(sql, values, [](const Row& row) { return row.Parse<Message>(0); });
  }
  absl::StatusOr<std::vector<int64_t>> Integers(const std::string& sql,
                                                const SqlValues& values = {});
  absl::StatusOr<int64_t> Integer(const std::string& sql, const SqlValues& values = {});

  // Lets this connection's SQL call the function by that name.
  absl::Status Define(const std::string& name, Function* function);

  // Commits if `body` succeeds, and otherwise leaves nothing of it.
  absl::Status Transaction(const std::function<absl::Status()>& body);

 private:
  Database(std::string path, sqlite3* handle) : path_(std::move(path)), handle_(handle) {}
  absl::Status Step(const std::string& sql, const SqlValues& values, const RowReader& read);
  absl::Status StatusOf(int result) const;

  std::string path_;
  sqlite3* handle_;
  std::map<std::string, sqlite3_stmt*> statements_;
  std::function<void(const absl::Status&)> on_damage_;
};

}  // namespace gpuferry
