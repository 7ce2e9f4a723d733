/* Compiler hints. TIMEWEFT_PORTABLE, or a compiler without them, turns them into nothing. */
#if defined(__GNUC__) && !defined(TIMEWEFT_PORTABLE)
#define timeweft_prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#define timeweft_prefetch_near(address) __builtin_prefetch((const void *)(address), 0, 3)
#else
#define timeweft_prefetch(address) ((void)(address))
#define timeweft_prefetch_near(address) ((void)(address))
#endif
