// One SQLite connection. Values reach SQL only as bound parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/base/status.h"
#include "common/model/errors.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuferry {

struct Blob {
  std::string bytes;
};
using SqlValue = std::variant<std::nullptr_t, int64_t, std::string, Blob>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  int64_t Integer(int column) const;
  std::string Bytes(int column) const;

  template <typename Message>
  absl::StatusOr<Message> Parse(int column) const {
    Message message;
    if (!message.ParseFromString(Bytes(column)))
      return Failure(v1::ERROR_REASON_HISTORY_DAMAGED, "the history holds a damaged record");
    return message;
  }

 private:
  sqlite3_stmt* statement_;
};

// For one thread at a time.
class Database {
 public:
  // An error from it ends the query with that error.
  using RowReader = std::function<absl::Status(const Row&)>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Runs one statement to its end, so that no cursor stays open to hold up a checkpoint.
  absl::Status Execute(const std::string& sql, const std::vector<SqlValue>& values = {},
                       const RowReader& read = nullptr);
  // The first column of the last row, or 0 if there is none.
  absl::StatusOr<int64_t> Integer(const std::string& sql, const std::vector<SqlValue>& values = {});
  absl::Status ExecuteScript(const std::string& sql);

  // Commits if `body` succeeds, and otherwise leaves nothing of it.
  absl::Status Transaction(const std::function<absl::Status()>& body);

 private:
  Database(std::string path, sqlite3* handle) : path_(std::move(path)), handle_(handle) {}
  absl::Status StatusOf(int result) const;

  std::string path_;
  sqlite3* handle_;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace gpuferry
