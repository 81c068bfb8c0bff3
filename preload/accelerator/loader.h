// The dynamic loader, as it would be without this library's dlsym.
#pragma once

namespace gpuferry::accelerator {

using Dlsym = void* (*)(void* handle, const char* name) noexcept;

Dlsym LibcDlsym();
// Another preloaded library's, or else libc's.
Dlsym NextDlsym();
// The definition that follows this library's in the global scope. If none, dlerror says so.
void* NextDefinition(const char* name);

}  // namespace gpuferry::accelerator
