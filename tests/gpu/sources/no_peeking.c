/* Preloaded, it refuses process_vm_readv as a strict sandbox does. The shim then cannot find the
 * driver's grid counter, and falls back on marker kernels. */
#include <errno.h>

long process_vm_readv(void);

long process_vm_readv(void)
{
    errno = EPERM;
    return -1;
}
