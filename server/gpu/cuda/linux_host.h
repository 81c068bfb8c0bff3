#pragma once

#include "server/gpu/host.h"
#include "server/machine/host/host_topology.h"
#include "server/machine/host/thread_pool.h"

namespace gpuferry {

class LinuxHost final : public Host {
 public:
  // Helper threads may run on any of `cpus`, wherever the caller is bound.
  LinuxHost(const HostTopology& topology, uint32_t threads, CpuList cpus);

  double Now() override;
  void SpinUntil(double time) override;
  bool grants_huge_pages() const override;
  uint32_t threads() const override { return pool_.size(); }
  std::vector<uint32_t> nodes() const override { return topology_.AllowedNodes(); }
  absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) override;
  absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) override;
  absl::Status WriteAt(int fd, uint64_t offset, Span from) override;

 private:
  void RunBatch(uint32_t threads, uint64_t items, CpuCost cost, Body body) override;

  const HostTopology& topology_;
  ThreadPool pool_;
};

}  // namespace gpuferry
