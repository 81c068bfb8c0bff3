// A spec file, and the daemon's admission of it.
#include "lib/model/spec_file.h"
#include "server/daemon/runs/admission.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  const absl::StatusOr<v1::RunSpec> spec = ParseSpec(input);
  if (!Accepted(spec.status())) return;
  worker::v1::Inventory inventory;
  for (const uint32_t index : {0, 1})
    inventory.mutable_environment()->add_devices()->set_index(index);
  const Policy policy{.host = {.memory_bytes = 64 * kGiB}};
  // The daemon admits a run again when its turn comes.
  if (const auto run = Admit(*spec, inventory, policy); Accepted(run.status()))
    Require(Admit(run->spec, inventory, policy, Admission::kAgain).ok());
}

}  // namespace gpuferry
