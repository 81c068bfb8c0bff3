#include "server/daemon/store/unfit_copy.h"

#include <google/protobuf/util/time_util.h>

#include <cstdio>

#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/model/causes.h"
#include "server/daemon/store/record.h"

namespace gpuferry {

UnfitCopy::UnfitCopy(const std::string& history_path, bool simulated)
    : path_(history_path + (simulated ? "-unfit-simulated" : "-unfit")),
      saved_(ReadFile(path_).value_or("")) {}

void UnfitCopy::Restore(health::Records& records) const {
  v1::Health copy;
  if (!ParseRecord(saved_, copy)) return;
  for (const v1::GpuHealth& unfit : copy.gpus()) {
    v1::Device gpu;
    gpu.set_index(unfit.index());
    gpu.set_uuid(unfit.uuid());
    gpu.set_name(unfit.name());
    const bool known = health::Find(records, gpu) != nullptr;
    health::GpuRecord& record = health::FindOrAdd(records, gpu);
    // The next probe finds whether it is there.
    if (!known) record.set_presence(stored::v1::PRESENCE_GONE);
    // The daemon may have stopped between a change and its copy.
    const v1::GpuHealth& state = record.health();
    const bool up_to_date =
        state.spell().start_time() == unfit.spell().start_time() &&
        (state.spell().has_end_time() ||
         (state.fitness() == v1::FITNESS_UNFIT && Urgency(state) <= Urgency(unfit)));
    if (!up_to_date) *record.mutable_health() = unfit;
  }
}

void UnfitCopy::Update(const health::Records& records) {
  v1::Health copy;
  for (const health::GpuRecord& record : records) {
    if (record.health().fitness() == v1::FITNESS_UNFIT && !record.device().uuid().empty())
      *copy.add_gpus() = health::HealthOf(record);
  }
  const std::string bytes = copy.gpus().empty() ? "" : ToRecord(copy);
  if (bytes == saved_) return;
  if (bytes.empty() ? std::remove(path_.c_str()) == 0 : WriteFile(path_, bytes, 0600).ok())
    saved_ = bytes;
}

}  // namespace gpuferry
