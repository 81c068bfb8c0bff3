#include "server/daemon/runs/schedule.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/recipes.h"
#include "lib/model/run.h"
#include "lib/model/spec_file.h"

namespace gpuferry {
namespace {

constexpr double kIdlePollSeconds = 10;
// A new daemon's first run comes this soon, however long the interval.
constexpr double kFirstSpreadSeconds = 60;

absl::StatusOr<v1::RunSpec> SpecNamed(const std::string& name) {
  v1::RunSpec spec;
  if (const auto experiment = ParseName<v1::Experiment>(name); experiment.ok()) {
    MutableExperimentSpec(*experiment, spec);
    return spec;
  }
  if (!FindRecipe(name).ok()) return ReadSpecFile(name);
  spec.set_recipe(name);
  return ExpandRecipe(spec);
}

}  // namespace

absl::StatusOr<Schedule> Schedule::Parse(const std::string& text) {
  const size_t colon = text.find(':');
  Schedule schedule;
  ASSIGN_OR_RETURN(schedule.interval_, ParseSeconds(text.substr(0, colon)));
  if (schedule.interval_ < 0.1) return BadInput("an interval is at least 100ms");
  ASSIGN_OR_RETURN(schedule.spec_,
                   SpecNamed(colon == std::string::npos ? "check" : Trim(text.substr(colon + 1))));
  if (!schedule.spec_.has_when_busy()) schedule.spec_.set_when_busy(v1::WHEN_BUSY_YIELD);
  return schedule;
}

void Schedule::Start(double now, std::optional<double> last_run, uint64_t seed) {
  random_.seed(seed);
  due_ = std::max(now, std::min(last_run.value_or(now - interval_), now) + interval_) +
         Jitter() * std::min(1.0, kFirstSpreadSeconds / (interval_ / 10));
}

void Schedule::RecheckBy(double time) {
  if (spec_.has_check()) due_ = std::min(due_, time);
}

bool Schedule::Covers(const v1::Device& device) const {
  return !device.exclusive_process() || !spec_.gpus().empty();
}

double Schedule::Jitter() {
  return std::uniform_real_distribution<double>(0, interval_ / 10)(random_);
}

double Schedule::NextProbe(double last_probe) const {
  return pending_gpus_.empty() ? due_ : std::min(due_, last_probe + kIdlePollSeconds);
}

std::optional<v1::RunSpec> Schedule::Due(double now, const std::vector<v1::Device>& devices,
                                         bool lost_gpus) {
  const bool record_loss = now >= due_ && lost_gpus && spec_.has_check();
  if (now >= due_) {
    pending_gpus_.clear();
    for (const v1::Device& device : devices) {
      if (Covers(device)) pending_gpus_.insert(std::to_string(device.index()));
    }
    due_ = now + interval_ * 0.95 + Jitter();
    // A check then records that they are gone.
    if (devices.empty() && spec_.has_check()) return spec_;
  }
  v1::RunSpec spec = spec_;
  spec.clear_gpus();
  const std::set<std::string> were_unknown = std::exchange(unknown_gpus_, {});
  for (const v1::Device& device : devices) {
    const std::string gpu = std::to_string(device.index());
    // If NVML cannot say whether the GPU is in use, wait for one more probe, and then check it.
    const bool unknown = device.occupancy() == v1::OCCUPANCY_UNKNOWN;
    if (unknown) unknown_gpus_.insert(gpu);
    const bool free = !device.has_used_by() && (!unknown || were_unknown.contains(gpu));
    if ((free || record_loss || spec.when_busy() == v1::WHEN_BUSY_RUN) &&
        pending_gpus_.contains(gpu))
      spec.add_gpus(gpu);
  }
  return spec.gpus().empty() ? std::nullopt : std::optional(spec);
}

void Schedule::Ended(const v1::RunSpec& spec, v1::RunState state) {
  if (state == v1::RUN_STATE_BUSY) return;
  for (const std::string& gpu : spec.gpus()) pending_gpus_.erase(gpu);
}

}  // namespace gpuferry
