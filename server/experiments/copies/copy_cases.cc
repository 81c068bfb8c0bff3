#include "server/experiments/copies/copy_cases.h"

#include <algorithm>

#include "server/experiments/harness/data_check.h"

namespace gpuferry {
namespace {

v1::Measurement LabelOf(const CopyKind& kind, uint64_t bytes) {
  v1::Measurement label;
  label.set_direction(kind.direction);
  label.set_duplex(kind.duplex);
  if (kind.memory != v1::MEMORY_UNSPECIFIED) label.set_memory(kind.memory);
  if (kind.engine != v1::ENGINE_UNSPECIFIED) label.set_engine(kind.engine);
  label.set_call(kind.call);
  if (kind.streams > 1) label.set_streams(kind.streams);
  label.set_bytes(bytes);
  return label;
}

// Blocking and staged copies follow the default stream's work.
bool UsesDefaultStream(const CopyKind& kind) {
  return (kind.call == v1::CALL_BLOCKING && kind.engine == v1::ENGINE_COPY) ||
         kind.engine == v1::ENGINE_STAGED;
}

}  // namespace

MemoryKind CopyKind::HostKind() const {
  switch (memory) {
    case v1::MEMORY_PAGEABLE:
    case v1::MEMORY_FRESH:
    case v1::MEMORY_FRESH_HUGE:
      return MemoryKind::kPageable;
    case v1::MEMORY_PINNED:
      return MemoryKind::kPinned;
    case v1::MEMORY_WRITE_COMBINED:
      return MemoryKind::kWriteCombined;
    case v1::MEMORY_REGISTERED:
      return MemoryKind::kRegistered;
    default:
      return IsManaged() ? MemoryKind::kManaged : MemoryKind::kDevice;
  }
}

std::string CopyKind::WhyImpossible() const {
  const bool pageable = HostKind() == MemoryKind::kPageable;
  if (engine == v1::ENGINE_KERNEL && pageable) return "a kernel cannot reach pageable memory";
  if (engine == v1::ENGINE_STAGED && !pageable) return "staging is for pageable memory";
  if (IsFresh() && (direction != v1::DIRECTION_D2H || duplex))
    return "fresh memory has nothing to send, so it is measured in one direction, from the GPU";
  if (streams > 1 && (engine != v1::ENGINE_COPY || UsesDefaultStream(*this)))
    return "several streams take the copy engine, and async or waited calls";
  return "";
}

std::string CopyCases::SkipReason(const CopyKind& kind) const {
  if (std::string reason = kind.WhyImpossible(); !reason.empty()) return reason;
  if (kind.memory == v1::MEMORY_FRESH_HUGE && !host_.grants_huge_pages())
    return "transparent huge pages are turned off on this host";
  if (kind.IsManaged() && !gpu_.traits().migrates_on_demand)
    return "this GPU cannot migrate managed memory by page fault or prefetch";
  return kind.duplex && !kind.IsDuplexKernel() ? OpposingTraffic::SkipReason(gpu_) : "";
}

absl::StatusOr<Span> CopyCases::Shared(MemoryKind kind, int which, uint64_t bytes) {
  Buffer& buffer = buffers_[{kind, which}];
  if (!buffer) {
    ASSIGN_OR_RETURN(buffer, gpu_.AllocateCached(kind, largest_));
  }
  return buffer->First(bytes);
}

absl::StatusOr<Case> CopyCases::Make(const CopyKind& kind, uint64_t bytes, Background background) {
  if (const std::string skip_reason = SkipReason(kind); !skip_reason.empty())
    return Case{.label = LabelOf(kind, bytes), .skip_reason = skip_reason};
  while (other_streams_.size() + 1 < kind.streams) other_streams_.push_back(gpu_.CreateStream());
  if (kind.streams > 1 && !handover_) handover_ = gpu_.CreateEvent(EventUse::kOrdering);
  if (kind.IsFresh()) return MakeFresh(kind, bytes);
  ASSIGN_OR_RETURN(const Span remote,
                   Shared(kind.HostKind(), kind.direction == v1::DIRECTION_D2D ? 1 : 0, bytes));
  return MakeWith(kind, remote, gpu_, std::move(background));
}

absl::StatusOr<Case> CopyCases::MakeFresh(const CopyKind& kind, uint64_t bytes) {
  ASSIGN_OR_RETURN(const Span device, Shared(MemoryKind::kDevice, 0, bytes));
  Case subject{.label = LabelOf(kind, bytes),
               .stream = UsesDefaultStream(kind) ? kDefaultStream : *stream_};
  subject.reset = [this, bytes, huge = kind.memory == v1::MEMORY_FRESH_HUGE] {
    fresh_ = Buffer();
    fresh_ = host_.MapFreshPages(bytes, huge ? Pages::kHuge : Pages::kSparse);
  };
  const auto receive = [this, kind](Span from) -> absl::Status {
    RETURN_IF_ERROR(fresh_.status());
    Issue(kind, {{(*fresh_)->First(from.size), from}});
    return absl::OkStatus();
  };
  subject.run = [receive, device] { return receive(device); };
  // Poison would touch the pages. Their zeros do as well.
  subject.verify = [this, receive, device, subject]() -> absl::Status {
    const Span from = device.First(std::min(device.size, host_.verifiable_bytes()));
    const Pattern pattern = FreshPattern();
    WritePattern(gpu_, host_, from, pattern);
    subject.reset();
    RETURN_IF_ERROR(receive(from));
    gpu_.Synchronize(subject.stream);
    return CheckPattern(gpu_, host_, (*fresh_)->First(from.size), pattern);
  };
  return subject;
}

absl::StatusOr<Case> CopyCases::MakeWith(const CopyKind& kind, Span remote, Gpu& owner,
                                         Background background) {
  ASSIGN_OR_RETURN(const Span device, Shared(MemoryKind::kDevice, 0, remote.size));
  std::vector<Route> routes = {kind.direction == v1::DIRECTION_H2D || kind.IsDuplexKernel()
                                   ? Route{device, remote}
                                   : Route{remote, device}};
  if (kind.IsDuplexKernel()) {
    Route& back = routes.emplace_back();
    ASSIGN_OR_RETURN(back.to, Shared(remote.kind, 1, remote.size));
    ASSIGN_OR_RETURN(back.from, Shared(MemoryKind::kDevice, 1, remote.size));
  }

  Case subject{.label = LabelOf(kind, remote.size),
               .stream = UsesDefaultStream(kind) ? kDefaultStream : *stream_,
               .background = std::move(background)};
  subject.run = [this, kind, routes] {
    Issue(kind, routes);
    return absl::OkStatus();
  };
  if (kind.IsManaged()) {
    subject.reset = [this, remote,
                     start = kind.direction == v1::DIRECTION_H2D ? Side::kHost : Side::kDevice] {
      gpu_.Prefetch(remote, start, *stream_);
      gpu_.Synchronize(*stream_);
    };
  }
  if (kind.duplex && !kind.IsDuplexKernel()) {
    if (!opposing_.contains(kind.OpposingKind())) {
      ASSIGN_OR_RETURN(OpposingTraffic traffic,
                       OpposingTraffic::Allocate(gpu_, kind.OpposingKind()));
      opposing_.emplace(kind.OpposingKind(), std::move(traffic));
    }
    subject.background = opposing_.at(kind.OpposingKind()).Against(kind.direction);
  }
  subject.verify = [this, kind, routes, subject, &owner] {
    return Verify(kind, routes, subject, owner);
  };
  return subject;
}

void CopyCases::Issue(const CopyKind& kind, const std::vector<Route>& routes) {
  const auto [to, from] = routes[0];
  const bool sending = kind.direction == v1::DIRECTION_H2D;
  KernelArgs args{.inputs = {from.device}, .output = to.device, .count = from.size};
  if (kind.engine == v1::ENGINE_STAGED) return gpu_.CopyStaged(to, from);
  if (kind.engine == v1::ENGINE_COPY && kind.call == v1::CALL_BLOCKING)
    return gpu_.CopyBlocking(to, from);
  if (kind.streams > 1) {
    IssueInParts(routes[0], kind.streams);
  } else if (kind.engine == v1::ENGINE_COPY) {
    gpu_.Copy(to, from, *stream_);
  } else if (kind.IsDuplexKernel()) {
    args.inputs[1] = routes[1].from.device;
    args.second_output = routes[1].to.device;
    gpu_.Launch(kDuplexCopyKernel, args, *stream_);
  } else if (kind.memory == v1::MEMORY_MANAGED_PREFETCH) {
    gpu_.Prefetch(sending ? from : to, sending ? Side::kDevice : Side::kHost, *stream_);
  } else if (kind.memory == v1::MEMORY_MANAGED && !sending) {
    gpu_.TouchOnHost(to);
  } else {
    gpu_.Launch(sending && !kind.IsManaged() ? kCopyFromHostKernel : kCopyKernel, args, *stream_);
  }
  if (kind.call != v1::CALL_ASYNC) gpu_.Synchronize(*stream_);
}

// The first stream's later work follows every part.
void CopyCases::IssueInParts(Route whole, uint32_t streams) {
  constexpr uint64_t kGranule = 256;
  const std::span others = std::span(other_streams_).first(streams - 1);
  gpu_.Record(*handover_, *stream_);
  for (const Owned<Stream>& other : others) gpu_.StreamWaitEvent(*other, *handover_);
  for (uint32_t part = 0; part < streams; ++part) {
    const uint64_t start = PartStart(whole.from.size, kGranule, part, streams);
    const uint64_t bytes = PartStart(whole.from.size, kGranule, part + 1, streams) - start;
    if (bytes == 0) continue;
    gpu_.Copy(whole.to.Part(start, bytes), whole.from.Part(start, bytes),
              part == 0 ? *stream_ : *others[part - 1]);
  }
  for (const Owned<Stream>& other : others) {
    gpu_.Record(*handover_, *other);
    gpu_.StreamWaitEvent(*stream_, *handover_);
  }
}

absl::Status CopyCases::Verify(const CopyKind& kind, std::vector<Route> routes, const Case& subject,
                               Gpu& owner) {
  // A migration has one range, which is written on one side and read on the other.
  const bool sending = kind.direction == v1::DIRECTION_H2D;
  const bool migration =
      kind.IsManaged() && (!sending || kind.memory == v1::MEMORY_MANAGED_PREFETCH);
  std::vector<Pattern> patterns;
  for (auto& [to, from] : routes) {
    from = from.First(std::min(from.size, host_.verifiable_bytes()));
    to = to.First(from.size);
    const Pattern pattern = patterns.emplace_back(FreshPattern());
    if (migration) {
      sending ? WritePattern(gpu_, host_, from, pattern) : gpu_.Fill(to, pattern);
    } else {
      WritePattern(gpu_, host_, from, pattern);
      WritePattern(owner, host_, to, pattern.Poison());
    }
  }
  {
    const std::vector<Traffic> traffic =
        subject.background ? subject.background() : std::vector<Traffic>();
    Issue(kind, routes);
    gpu_.Synchronize(subject.stream);
  }
  for (size_t i = 0; i < routes.size(); ++i) {
    Span arrived = routes[i].to;
    if (migration && sending) arrived = {.device = routes[i].from.device, .size = arrived.size};
    RETURN_IF_ERROR(CheckPattern(owner, host_, arrived, patterns[i]));
  }
  return absl::OkStatus();
}

absl::Status MeasureEachNode(RunContext& context, CopyCases& copies, uint64_t bytes) {
  const std::vector<uint32_t> nodes = context.host.nodes();
  if (nodes.size() < 2) return absl::OkStatus();
  for (const uint32_t node : nodes) {
    const absl::StatusOr<Buffer> pages = context.host.AllocateOnNode(node, bytes);
    const absl::StatusOr<Buffer> pinned =
        pages.ok() ? context.gpu.Register(**pages, Access::kReadWrite) : pages.status();
    if (!pinned.ok() && !absl::IsUnimplemented(pinned.status())) return pinned.status();
    std::vector<Case> cases;
    for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
      const CopyKind kind{.direction = direction, .memory = v1::MEMORY_REGISTERED};
      ASSIGN_OR_RETURN(
          Case subject,
          copies.MakeWith(kind, pinned.ok() ? **pinned : Span{.size = bytes}, context.gpu));
      subject.skip_reason = MessageOf(pinned.status());
      subject.label.set_numa_node(node);
      cases.push_back(std::move(subject));
    }
    RETURN_IF_ERROR(context.MeasureAndReport(cases, v1::CLOCK_DEVICE));
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
