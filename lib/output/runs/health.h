// A GPU's health in words.
#pragma once

#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

using GpuHealths = google::protobuf::RepeatedPtrField<v1::GpuHealth>;

// "unfit since TIME: wrong data (GPU 3); REMEDY." Empty if no GPU is unfit.
std::string StandingFaults(const GpuHealths& gpus);

// When each GPU last needed action, what changed then, and what ended it.
Section SpellsOf(const v1::Health& node);

// "h2d 12.3 GB/s to 3.10 GB/s; kernel 6.1 to 6.8", or empty.
std::string ChangesInWords(const google::protobuf::RepeatedPtrField<v1::Difference>& changes);

// "wrong data (GPUs 0-1) and throttling (GPU 3)", or empty.
std::string CausesByGpu(const GpuHealths& gpus);

}  // namespace gpuferry::output
