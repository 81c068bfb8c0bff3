// Health is state: one record for each GPU, which evidence advances and everything else only reads.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpuferry/stored/v1/gpu_record.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry::health {

using stored::v1::GpuRecord;
// One host's.
using Records = std::vector<GpuRecord>;

struct Evidence {
  enum Kind {
    kPass,
    kWarning,
    // Low figures that other work could explain.
    kInconclusive,
    // A sign of trouble that may be gpuferry's own.
    kDoubt,
    // A job's traffic ran on a narrower link than that of the last good check.
    kNarrowLink,
    kFailure,
    kWrongData,
    // Earlier evidence may have been lost.
    kLoss,
    kClearing,
  };

  Kind kind;
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  google::protobuf::Timestamp time;
  std::string run_id;
  // The standard check that it comes from, if any.
  const v1::CheckRecord* check = nullptr;
  // Who cleared it.
  std::string user;
  // For kNarrowLink.
  v1::Link link;
};

// The one function that changes a GPU's state.
GpuRecord Advance(GpuRecord record, const Evidence& evidence);

// It refers to the check.
Evidence EvidenceOf(const v1::CheckRecord& check);

// Advances the records by all that a run shows. Before its end, that is only wrong data.
void ApplyRun(const v1::Run& run, const google::protobuf::Timestamp& now, Records& records);

// Whether the driver shows any GPU, working or not. While it does not, as during its upgrade or
// after a container has lost its devices, nothing counts against a GPU.
bool ReachesGpus(const v1::Environment& host);

// Whether the host still has a place for this record's GPU.
bool IsExpected(const GpuRecord& record);

// The host as a probe saw it, with each GPU that it should have and lacks added as a lost one.
v1::Environment WithMissingGpus(v1::Environment host, const Records& records, uint32_t expect_gpus);

// Takes the result of that, and notes which GPUs are there, missing or replaced.
void TakeRollCall(const v1::Environment& host, const google::protobuf::Timestamp& now,
                  Records& records);

// By UUID, or for a GPU that cannot tell it, by PCI address or else by number. Null if none.
const GpuRecord* Find(const Records& records, const v1::Device& gpu);
GpuRecord& FindOrAdd(Records& records, const v1::Device& gpu);

// A record's state, with its GPU's identity.
v1::GpuHealth HealthOf(const GpuRecord& record);
// Those of the host's GPUs that are unfit.
std::vector<v1::GpuHealth> UnfitGpus(const Records& records);

// What can change a node's health without any evidence.
struct Conditions {
  absl::Time now;
  // A GPU whose last check is older than this is no longer known to be fit.
  double stale_seconds = 0;
  // Why no GPU is known to be fit at present, such as "no usable GPU". Usually empty.
  std::string trouble;
  bool simulated = false;
};

// What is the matter with a node.
struct Problem {
  std::string words;
  std::string_view remedy;
  std::set<uint32_t> gpus;
  // The worst of them, if it has a cause.
  std::optional<v1::GpuHealth> worst;
};

struct Node {
  v1::Health health;
  // Why it needs action, if it does; or else why it is unknown, or has a warning.
  std::optional<Problem> problem;
};

Node JudgeNode(const Records& records, const Conditions& conditions);

}  // namespace gpuferry::health
