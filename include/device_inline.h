#ifndef CUSCRIBE_DEVICE_INLINE_H
#define CUSCRIBE_DEVICE_INLINE_H

/* For code that the GPU and the CPU share. A graft carries one function, so nothing may be left
 * out of line on the GPU. */
#ifdef __CUDA__
#define DEVICE_INLINE static inline __attribute__((device, always_inline))
#else
#define DEVICE_INLINE static inline
#endif

#endif
