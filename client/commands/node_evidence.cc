#include "client/commands/node_evidence.h"

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry {
namespace {

constexpr int kMostChecks = 20'000;

absl::StatusOr<v1::ListChecksResponse> FetchHistory(connect::Connection& daemon) {
  v1::ListChecksResponse all;
  v1::ListChecksRequest request;
  request.set_page_size(1000);
  do {
    ASSIGN_OR_RETURN(const v1::ListChecksResponse page, daemon.List(request));
    all.mutable_checks()->MergeFrom(page.checks());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.checks_size() < kMostChecks);
  return all;
}

absl::StatusOr<v1::ListChecksResponse> ReadHistory(const std::string& path, const v1::Run& run) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return AsBadInput(text.status());
  absl::StatusOr<v1::ListChecksResponse> history = saved::ParseSavedHistory(*text);
  RETURN_IF_ERROR(WithContext(Printable(path), history.status()));
  if (std::ranges::none_of(history->checks(), [&](const v1::CheckRecord& check) {
        return compare::ShareGpu(check.environment(), run.environment());
      }))
    return BadInput("{} has no check of this run's GPUs", Quoted(path));
  return history;
}

}  // namespace

std::vector<Flag> NodeFlags::Flags() {
  return {{"--peers", "DIR|FILE", "Set one run beside other hosts' saved runs; repeatable",
           Append(peers_)},
          {"--history", "FILE", "For a saved run: its host's 'history --format json'",
           Into(history_file_)}};
}

std::vector<std::string> NodeFlags::inputs() const {
  std::vector<std::string> paths = peers_;
  paths.push_back(history_file_);
  return paths;
}

absl::StatusOr<output::NodeEvidence> NodeFlags::Gather(const v1::Run& run,
                                                       connect::Connection* daemon,
                                                       const FleetVerdict& verdict) const {
  output::NodeEvidence evidence;
  if (!history_file_.empty()) {
    absl::StatusOr<v1::ListChecksResponse> history = ReadHistory(history_file_, run);
    RETURN_IF_ERROR(WithHint(WithContext("--history", history.status()),
                             "save it on that host with 'gpuferry history --format json'"));
    evidence.history = *std::move(history);
  } else if (daemon != nullptr) {
    ASSIGN_OR_RETURN(evidence.history, FetchHistory(*daemon));
  }
  if (peers_.empty()) return evidence;
  ASSIGN_OR_RETURN(const fleet::FleetDigest fleet, fleet::FleetDigest::Beside(run, peers_));
  if (fleet.hosts.size() == 1) return BadInput("--peers: there is no run of another host");
  ASSIGN_OR_RETURN(evidence.fleet, verdict.Judge(fleet));
  return evidence;
}

}  // namespace gpuferry
