// The history: every run's events, the tables that lists and latest values come from, and each
// GPU's health record.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "gpuferry/v1/service.pb.h"
#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/analysis/health/health.h"
#include "server/daemon/store/history_file.h"
#include "server/daemon/store/unfit_copy.h"

namespace gpuferry {

// When a run was accepted: its place in the order of all runs, and by a clock that may be wrong.
struct Creation {
  int64_t serial = 0;
  int64_t unix_microseconds = 0;
};

struct RescuedRun {
  struct Check {
    v1::CheckRecord record;
    bool standard = false;
  };

  // The first is `queued`. They keep their times, and are numbered again.
  std::vector<v1::Event> events;
  std::string request_id;
  bool baseline = false;
  // If its events are not whole, its check records cannot be derived from them.
  bool whole = false;
  std::vector<Check> checks;
};

struct EventPage {
  std::vector<v1::Event> events;
  // Whether the run had later events at the time, and whether it can get any more.
  bool more = false;
  bool ended = false;
};

struct LatestValue {
  v1::Measurement measurement;
  // Whether it comes from the standard check.
  bool standard = false;
};

// Safe to call from any thread. Reading never waits for a write.
class Store {
 public:
  // A history of an older format is migrated first.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path);

  // Stores a new run's first event, which has its id and says whether it is simulated.
  absl::Status Create(v1::Event queued, const std::string& request_id);
  // Gives the event its run, number and time, and stores it. A run's end and wrong data advance the
  // health records in the same transaction, which is synced to disk.
  absl::Status Append(const std::string& id, v1::Event event);

  absl::Status Delete(const std::string& id);
  // Marking a check also accepts, in the name of `user`, that the GPUs which it missed are gone.
  absl::Status SetBaseline(const std::string& id, bool baseline, const std::string& user = "");
  // For a rescue: each run, and then the health records that could be read.
  absl::Status Restore(RescuedRun run);
  absl::Status RestoreHealth(bool simulated, const health::Records& found);
  // Removes some of the oldest ended runs, but no baseline: those beyond `keep_runs`, and those
  // that are no later than `newest_expired` in both ways. True if there may be more.
  absl::StatusOr<bool> Prune(uint64_t keep_runs, const Creation& newest_expired);

  // Never waits for the disk.
  v1::HistoryStatus status() const { return file_->status(); }
  // Of every run, in their order.
  absl::StatusOr<std::vector<Creation>> Creations();
  absl::StatusOr<int64_t> NewestSerial();

  // A run without its measurements and findings.
  absl::StatusOr<v1::Run> Summary(const std::string& id);
  absl::StatusOr<std::optional<std::string>> FindRequest(const std::string& request_id);
  // At most `most` events, and about 2 MiB of them.
  absl::StatusOr<EventPage> Events(const std::string& id, uint64_t after_sequence, uint32_t most);
  absl::StatusOr<v1::ListRunsResponse> List(const v1::ListRunsRequest& request);
  // Oldest first.
  absl::StatusOr<std::vector<v1::Run>> Unfinished();

  absl::StatusOr<v1::ListChecksResponse> ListChecks(const v1::ListChecksRequest& request);
  // Only records with figures. A baseline that is no evidence of the GPU's speed is left out.
  absl::StatusOr<worker::v1::GpuHistory> HistoryOf(const v1::Device& gpu, bool simulated);
  // The latest undisturbed result of each copy whose size is one that metrics export.
  absl::StatusOr<std::vector<LatestValue>> Latest(const std::string& gpu_uuid);

  // Simulated GPUs have records of their own. It never waits for the disk.
  std::shared_ptr<const health::Records> Health(bool simulated) const;
  using HealthChange = std::function<absl::Status(health::Records&)>;
  absl::Status ChangeHealth(bool simulated, const HealthChange& change);

 private:
  struct RunRow {
    int64_t serial = 0;
    v1::RunState state = v1::RUN_STATE_UNSPECIFIED;
    int64_t last_sequence = 0;
    bool simulated = false;
  };

  Store() = default;
  absl::Status Migrate();
  absl::Status FinishMigration();
  static absl::StatusOr<RunRow> Find(Database& database, const std::string& id);
  static int64_t Microseconds(const google::protobuf::Timestamp& time);
  absl::Status InsertRun(v1::Event& queued, const std::string& request_id);
  // Returns the run's serial number.
  absl::StatusOr<int64_t> InsertEvent(const std::string& id, v1::Event& event);
  absl::Status InsertCheck(int64_t serial, const v1::CheckRecord& record, bool standard);
  // On a full disk, it may remove only the first.
  absl::Status Remove(std::vector<int64_t> serials);
  absl::Status RemoveEventsInSteps(int64_t serial);
  absl::StatusOr<v1::Run> ReadRun(int64_t serial);
  absl::Status AppendEvidence(const std::string& id, const RunRow& row, v1::Event event,
                              health::Records& records);
  absl::Status UpdateDerivedTables(int64_t serial, const v1::Run& run);
  absl::Status CheckIsEvidence(const std::string& id, int64_t serial);

  static constexpr std::string_view kCheckColumns =
      "SELECT body, baseline, checks.serial FROM checks CROSS JOIN runs ON runs.serial = run";
  static absl::StatusOr<v1::CheckRecord> ReadCheck(const Row& row);
  // Oldest first.
  static absl::StatusOr<std::vector<v1::CheckRecord>> LatestChecks(Database& database,
                                                                   const std::string& condition,
                                                                   const SqlValues& values,
                                                                   int most);

  absl::Status LoadHealth();
  absl::Status OpenUnfitCopies(const std::string& path);
  bool IsStored(bool simulated, const health::Records& records) const;
  // Call these four in a transaction, and Publish once that is committed.
  absl::Status WriteHealth(bool simulated, const health::Records& records);
  absl::Status NoteLostEvidence();
  absl::Status AcceptMissingGpus(const v1::Run& baseline, const std::string& user,
                                 health::Records& records);
  absl::StatusOr<health::Records> HealthFromChecks(bool simulated);
  void Publish(bool simulated, health::Records records);

  std::unique_ptr<HistoryFile> file_;
  std::mutex write_mutex_;
  Database* writer_ = nullptr;
  uint64_t run_count_ = 0;
  std::mutex read_mutex_;
  Database* reader_ = nullptr;
  // What the table holds, for real and for simulated GPUs.
  mutable std::mutex health_mutex_;
  std::array<std::shared_ptr<const health::Records>, 2> health_ = {
      std::make_shared<health::Records>(), std::make_shared<health::Records>()};
  // In the same order.
  std::array<std::optional<UnfitCopy>, 2> unfit_copies_;
};

}  // namespace gpuferry
