#include <gpuferry_staged.h>
#include <stdio.h>

int main(void) {
  const int status = gpuferry_staged_to_device(NULL, NULL, 0, NULL);
  puts(status == GPUFERRY_STAGED_OK ? "copied" : gpuferry_staged_error());
  return status;
}
