#pragma once

#include <memory>

#include "server/experiments/core/experiment.h"
#include "server/worker/job_channel.h"
#include "server/worker/neighbour_watch.h"

namespace gpuferry {

// One GPU's turn in a job: it is opened, measured while other processes are watched for, and its
// link is read.
class GpuTurn final : public Reporter {
 public:
  using Body = std::function<absl::Status(RunContext&)>;

  // `together` is every GPU of an experiment that uses them at once, or empty.
  GpuTurn(const worker::v1::Job& job, Machine& machine, JobChannel& channel, GpuResults& results,
          std::vector<PeerGpu> together)
      : job_(job),
        machine_(machine),
        channel_(channel),
        results_(results),
        peers_(std::move(together)) {}

  // Adds to the results, and sends them on.
  absl::Status Run(const Body& body);

  // Whether the GPU was left with an error, which only a new process is sure to clear.
  bool gpu_failed() const { return gpu_failed_; }
  // Whether it stopped for another process.
  bool yielded() const { return yielded_; }
  const absl::Status& late_error() const { return late_error_; }

  void Report(const Measurements& measurements) override;
  absl::Status Checkpoint() override;

 private:
  absl::Status ReadLinkUnderLoad(Gpu& gpu);

  const worker::v1::Job& job_;
  Machine& machine_;
  JobChannel& channel_;
  GpuResults& results_;
  std::vector<PeerGpu> peers_;
  std::unique_ptr<NeighbourWatch> watch_;
  bool gpu_failed_ = false;
  bool yielded_ = false;
  absl::Status late_error_;
};

}  // namespace gpuferry
