// How to make each fix, in a framework's own terms.
#pragma once

#include <string>

#include "gpuferry/v1/spec.pb.h"

namespace gpuferry {

// The directions of the copies that a fix changes.
struct Ways {
  bool send = true;
  bool receive = true;
  // Whether the host goes on without waiting for one of those sends, once it is pinned.
  bool unwaited_send = false;

  bool any() const { return send || receive; }
};

// "Pin and reuse the host buffers", to open a sentence. `pins` is whether any are pageable.
std::string InstructionFor(v1::Fix fix, v1::Framework framework, bool pins = true);

// What has to be true of the program for the fix to give its gain, as a sentence.
std::string ConditionOf(v1::Fix fix, v1::Framework framework);

// The lines to change.
std::string CodeSketchOf(v1::Fix fix, v1::Framework framework, Ways ways);

// All three for a fix that applies to a recorded program.
struct FixAdvice {
  std::string instruction;
  std::string condition;
  std::string sketch;
  // Whether it changes the memory of any copy.
  bool moves_data = false;
};
FixAdvice AdviceOn(v1::Fix fix, const v1::ReplaySpec& spec);

// For a Python framework: a job cut into chunks that take turns on streams. Empty if it has none.
std::string ChunkedSketchOf(v1::Framework framework, uint32_t chunks, uint32_t streams);
// Likewise, a kernel on mapped memory.
std::string MappedSketchOf(v1::Framework framework);

}  // namespace gpuferry
