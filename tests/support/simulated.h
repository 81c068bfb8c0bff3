#pragma once

// Whole runs on the simulator, within the test's own process.

#include <string>
#include <vector>

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "server/daemon/runs/admission.h"
#include "server/machine/machine.h"

namespace gpuferry {

// A host with 64 GiB.
Policy TestPolicy();
worker::v1::Inventory InventoryOf(const std::string& simulation);

// `spec` is JSON as --spec takes it, with single quotes for double ones.
v1::RunSpec SpecOf(std::string spec);
// The same on any machine. `past` is oldest first, and may begin with a baseline.
v1::Run RunOn(Machine& machine, const std::string& spec,
              const std::vector<v1::CheckRecord>& past = {});
v1::Run Simulate(const std::string& simulation, const std::string& spec,
                 const std::vector<v1::CheckRecord>& past = {});

bool Has(const v1::Run& run, const std::string& code);
// These fail the test if there is none. `name` is as DescribeCase gives it.
v1::Finding FindingOf(const v1::Run& run, const std::string& code, uint32_t gpu = 0);
v1::Measurement CaseOf(const v1::Run& run, const std::string& name);

}  // namespace gpuferry
