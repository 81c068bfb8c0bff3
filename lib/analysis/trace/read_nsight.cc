#include <absl/cleanup/cleanup.h>
#include <absl/functional/function_ref.h>
#include <sqlite3.h>

#include <filesystem>

#include "lib/analysis/trace/read_trace.h"
#include "lib/base/text.h"

namespace gpuferry::trace {
namespace {

// Nsight numbers copies as CUPTI does, and kinds of memory one lower.
constexpr int64_t kHostToDevice = 1;
constexpr int64_t kDeviceToHost = 2;
constexpr int64_t kHostToArray = 3;
constexpr int64_t kArrayToHost = 4;
constexpr int64_t kManagedToDevice = 11;
constexpr int64_t kManagedToHost = 12;
constexpr int64_t kPageable = 0;
constexpr int64_t kManaged = 4;
// Any other migration is for a page fault.
constexpr int64_t kMigrationOnRequest = 1;
constexpr const char* kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr std::string_view kWorkColumns =
    "start, end, globalPid, correlationId, deviceId, streamId";

struct Row {
  int64_t Number(int column) const { return sqlite3_column_int64(statement, column); }
  bool IsNull(int column) const { return sqlite3_column_type(statement, column) == SQLITE_NULL; }
  uint32_t Id(int column) const { return static_cast<uint32_t>(Number(column)); }
  // A global id has the thread in its low 24 bits, and the process in the next.
  uint32_t Process(int column) const { return static_cast<uint32_t>(Number(column) >> 24); }
  uint32_t Thread(int column) const { return Id(column) + Process(column) * 0x9E3779B1U; }
  std::string_view Text(int column) const {
    const unsigned char* text = sqlite3_column_text(statement, column);
    return text == nullptr ? "" : reinterpret_cast<const char*>(text);
  }
  // From kWorkColumns.
  GpuWork Work(WorkKind kind) const {
    return {.start = Number(0),
            .end = Number(1),
            .process = Process(2),
            .correlation = Id(3),
            .device = Id(4),
            .stream = Id(5),
            .kind = kind};
  }

  sqlite3_stmt* statement;
};

class Export {
 public:
  explicit Export(sqlite3* database) : database_(database) {}

  // An export has only the tables that have rows.
  absl::Status Select(const std::string& columns, const std::string& table,
                      absl::FunctionRef<void(const Row&)> visit) {
    if (!Has(table)) return absl::OkStatus();
    const std::string sql = fmt::format("SELECT {} FROM {}", columns, table);
    Row row{nullptr};
    int result = sqlite3_prepare_v2(database_, sql.c_str(), -1, &row.statement, nullptr);
    const absl::Cleanup finalize = [&] { sqlite3_finalize(row.statement); };
    if (result == SQLITE_OK) {
      while ((result = sqlite3_step(row.statement)) == SQLITE_ROW) visit(row);
    }
    if (result == SQLITE_DONE) return absl::OkStatus();
    return BadInput("it is cut short, damaged or of an unknown version: {}",
                    Printable(sqlite3_errmsg(database_)));
  }

  // Reads the names of the tables, and StringIds, which SQLite might scan for each lookup.
  absl::Status Open() {
    RETURN_IF_ERROR(Select("name, type", "sqlite_master", [&](const Row& row) {
      if (row.Text(1) == "table") tables_.emplace(row.Text(0));
    }));
    if (!Has("StringIds"))
      return BadInput("it is an SQLite database, but not an export of Nsight Systems");
    return Select("id, value", "StringIds",
                  [&](const Row& row) { strings_.try_emplace(row.Number(0), row.Text(1)); });
  }

  // For a query: the column of the copies' table, or 0 if this version of Nsight lacks it.
  std::string CopyColumn(const char* name) const {
    return sqlite3_table_column_metadata(database_, nullptr, kCopies, name, nullptr, nullptr,
                                         nullptr, nullptr, nullptr) == SQLITE_OK
               ? name
               : "0";
  }

  // The string whose id is in this column.
  std::string_view StringAt(const Row& row, int column) const {
    const auto found = strings_.find(row.Number(column));
    return found == strings_.end() || row.IsNull(column) ? std::string_view() : found->second;
  }

 private:
  bool Has(const std::string& table) const { return tables_.contains(table); }

  sqlite3* database_;
  std::set<std::string> tables_ = {"sqlite_master"};
  absl::flat_hash_map<int64_t, std::string> strings_;
};

void AddCopy(const Row& row, Trace& trace) {
  const int64_t kind = row.Number(7);
  const bool send = kind == kHostToDevice || kind == kHostToArray || kind == kManagedToDevice;
  const bool receive = kind == kDeviceToHost || kind == kArrayToHost || kind == kManagedToHost;
  GpuWork work = row.Work(send ? WorkKind::kSend : receive ? WorkKind::kReceive : WorkKind::kLocal);
  work.bytes = row.Number(6);
  const int64_t memory = row.Number(send ? 8 : 9);
  if (kind == kManagedToDevice || kind == kManagedToHost) {
    work.host = row.Number(10) == kMigrationOnRequest ? HostSide::kManaged : HostSide::kFaulted;
  } else if (work.is_copy() && (memory == kPageable || memory == kManaged)) {
    work.host = memory == kPageable ? HostSide::kPageable : HostSide::kManaged;
  }
  trace.Add(work, row.Id(11));
}

// PyTorch's emit_nvtx puts a sequence number after each operator's name.
void AddRange(const Row& row, const Export& file, Trace& trace) {
  std::string_view name = row.IsNull(3) ? file.StringAt(row, 4) : row.Text(3);
  const size_t suffix = std::min(name.find(", op_id = "), name.find(", seq = "));
  const RangeKind kind =
      suffix == std::string::npos ? RangeKind::kAnnotation : RangeKind::kOperator;
  name = name.substr(0, suffix);
  if (name.empty()) return;
  trace.Add(
      Range{.start = row.Number(0), .end = row.Number(1), .thread = row.Thread(2), .kind = kind},
      name);
}

absl::StatusOr<Trace> Read(Export& file) {
  RETURN_IF_ERROR(file.Open());
  Trace trace{.profiler = Profiler::kNsight};
  const std::string work(kWorkColumns);
  RETURN_IF_ERROR(file.Select(
      fmt::format("{}, bytes, copyKind, coalesce(srcKind, -1), coalesce(dstKind, -1), {}, {}", work,
                  file.CopyColumn("migrationCause"), file.CopyColumn("copyCount")),
      kCopies, [&](const Row& row) { AddCopy(row, trace); }));
  RETURN_IF_ERROR(file.Select(work, "CUPTI_ACTIVITY_KIND_MEMSET",
                              [&](const Row& row) { trace.Add(row.Work(WorkKind::kLocal)); }));
  RETURN_IF_ERROR(
      file.Select(work + ", demangledName", "CUPTI_ACTIVITY_KIND_KERNEL", [&](const Row& row) {
        GpuWork kernel = row.Work(WorkKind::kKernel);
        kernel.name = trace.names.NumberOf(file.StringAt(row, 6));
        trace.Add(kernel);
      }));
  // By default, a graph is traced whole in place of its kernels.
  RETURN_IF_ERROR(file.Select(work, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", [&](const Row& row) {
    GpuWork graph = row.Work(WorkKind::kKernel);
    graph.name = trace.names.NumberOf(kGraphName);
    trace.Add(graph);
  }));
  RETURN_IF_ERROR(file.Select("start, end, globalTid, correlationId, nameId",
                              "CUPTI_ACTIVITY_KIND_RUNTIME", [&](const Row& row) {
                                trace.Add(CudaCall{row.Number(0), row.Number(1), row.Process(2),
                                                   row.Id(3), row.Thread(2)},
                                          file.StringAt(row, 4));
                              }));
  RETURN_IF_ERROR(file.Select("start, end, globalTid, text, textId", "NVTX_EVENTS",
                              [&](const Row& row) { AddRange(row, file, trace); }));
  return trace;
}

}  // namespace

absl::StatusOr<Trace> ReadNsightExport(const std::string& path) {
  // As an immutable file it needs no lock, and so no right to write in its folder.
  std::string uri = "file:";
  for (const unsigned char c : std::filesystem::absolute(path).lexically_normal().string())
    uri += fmt::format("%{:02x}", c);
  sqlite3* database = nullptr;
  const int result = sqlite3_open_v2((uri + "?immutable=1").c_str(), &database,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  const absl::Cleanup close = [&] { sqlite3_close(database); };
  if (result != SQLITE_OK) return BadInput("it cannot be opened: {}", sqlite3_errstr(result));
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  Export file(database);
  return Read(file);
}

}  // namespace gpuferry::trace
