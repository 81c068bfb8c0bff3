#include "server/daemon/runs/node_health.h"

#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/names.h"
#include "lib/model/times.h"

namespace gpuferry {
namespace {

bool IsNamed(const health::GpuRecord& record, const std::string& name) {
  const v1::Device& gpu = record.device();
  return record.presence() != stored::v1::PRESENCE_GONE &&
         (name == "all" || name == std::to_string(gpu.index()) ||
          (!gpu.uuid().empty() && absl::EqualsIgnoreCase(name, gpu.uuid())));
}

}  // namespace

absl::StatusOr<health::Node> NodeHealth::Current() const {
  ASSIGN_OR_RETURN(const worker::v1::Inventory inventory, inventory_.Get());
  health::Conditions conditions{absl::Now(), stale_seconds_, "", inventory_.simulated()};
  if (inventory.has_problem() || !health::ReachesGpus(inventory.environment()))
    conditions.trouble = "no usable GPU";
  if (const v1::HistoryState history = store_.status().state();
      history > v1::HISTORY_STATE_INCOMPLETE)
    conditions.trouble = "the history is " + NameOf(history);
  health::Node node = health::JudgeNode(*store_.Health(inventory_.simulated()), conditions);
  node.health.set_host(inventory.environment().host());
  return node;
}

absl::StatusOr<v1::ClearHealthResponse> NodeHealth::Clear(const v1::ClearHealthRequest& request,
                                                          const std::string& user) {
  RETURN_IF_ERROR(inventory_.Get().status());
  std::vector<std::string> names;
  std::ranges::transform(request.gpus(), std::back_inserter(names), Trim);
  if (names.empty()) names = {"all"};
  const health::Evidence clearing{
      .kind = health::Evidence::kClearing, .time = TimestampNow(), .user = user};
  v1::ClearHealthResponse response;
  const auto clear = [&](health::Records& records) -> absl::Status {
    for (const std::string& name : names) {
      bool found = name == "all";
      for (health::GpuRecord& record : records) {
        if (!IsNamed(record, name)) continue;
        found = true;
        if (!record.health().needs_action()) continue;
        *response.add_cleared() = health::HealthOf(record);
        record = health::Advance(std::move(record), clearing);
      }
      if (found) continue;
      return WithHint(BadInput("gpus: there is no GPU {}", Quoted(name)),
                      "'gpuferry health --format csv' lists their numbers and UUIDs");
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(store_.ChangeHealth(inventory_.simulated(), clear));
  for (const v1::GpuHealth& gpu : response.cleared())
    spdlog::info("{} cleared GPU {} ({})", Printable(user), gpu.index(), NameOf(gpu.cause()));
  ASSIGN_OR_RETURN(const health::Node node, Current());
  *response.mutable_health() = node.health;
  return response;
}

}  // namespace gpuferry
