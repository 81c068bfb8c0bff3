#pragma once

#include <functional>
#include <utility>

namespace gpuferry {

// An RAII owner of a handle. The bare handle is the non-owning type.
template <typename Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, std::function<void()> release)
      : handle_(handle), release_(std::move(release)) {}
  Owned(Owned&& other) noexcept
      : handle_(std::exchange(other.handle_, {})),
        release_(std::exchange(other.release_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    Reset();
    handle_ = std::exchange(other.handle_, {});
    release_ = std::exchange(other.release_, nullptr);
    return *this;
  }
  ~Owned() { Reset(); }

  void Reset() {
    if (release_) std::exchange(release_, nullptr)();
    handle_ = {};
  }

  explicit operator bool() const { return release_ != nullptr; }
  const Handle& operator*() const { return handle_; }
  const Handle* operator->() const { return &handle_; }
  Handle* operator->() { return &handle_; }

 private:
  Handle handle_{};
  std::function<void()> release_;
};

}  // namespace gpuferry
