#include <fmt/format.h>

#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

Pivot& SharingTable(Tables& tables) {
  return tables.At("GB/s for each GPU alone, and while all are copying", {"GPU", Align::kRight});
}

Pivot& PairTable(Tables& tables) {
  return tables.At("GB/s to the GPU while one other GPU copies", {"GPU", Align::kRight},
                   Role::kDetail);
}

Pivot& PeerTable(bool peer_access, Tables& tables) {
  return tables.At(
      fmt::format("GB/s from GPU to GPU, {} peer access", peer_access ? "with" : "without"),
      {"from GPU", Align::kRight}, Role::kDetail);
}

Pivot::Label Beside(uint32_t gpu) { return {fmt::format("beside {}", gpu)}; }
Pivot::Label To(uint32_t gpu) { return {fmt::format("to {}", gpu)}; }

// A matrix's diagonal is empty, so its columns would otherwise appear out of order.
void PrepareTopologyTables(const v1::Run& run, Tables& tables) {
  if (run.environment().devices_size() < 2) return;
  SharingTable(tables);
  for (const v1::Device& device : run.environment().devices()) {
    PairTable(tables).Reserve(Beside(device.index()));
    for (const bool access : {true, false}) PeerTable(access, tables).Reserve(To(device.index()));
  }
}

void TabulateTopology(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  const Pivot::Label gpu = {std::to_string(m.gpu())};
  if (m.has_peer_access())
    return PeerTable(m.peer_access(), tables).Put(gpu, To(m.peer_gpu()), RateCell(m));
  if (m.has_peer_gpu()) return PairTable(tables).Put(gpu, Beside(m.peer_gpu()), RateCell(m));
  if (m.has_numa_node()) return TabulateNode(m, tables);
  SharingTable(tables).Put(gpu, {WayOf(m) + (m.all_at_once() ? ", all copying" : ", alone")},
                           RateCell(m));
}

}  // namespace

extern const View kTopologyView = {.name = v1::EXPERIMENT_TOPOLOGY,
                                   .prepare_tables = PrepareTopologyTables,
                                   .tabulate = TabulateTopology};

}  // namespace gpuferry::output
