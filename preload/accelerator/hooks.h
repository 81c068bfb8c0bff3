// Which of the driver's functions are replaced, and the three ways in which a program gets them:
// by linking, from dlsym, and from cuGetProcAddress.
#pragma once

namespace gpuferry::accelerator {

bool IsHooked(const char* name);
// dlsym, for such a name.
void* FindHooked(void* handle, const char* name) noexcept;

}  // namespace gpuferry::accelerator
