// Makes a process take an Intel CPU under Linux for one with AVX2 alone, to time those kernels.
//
//   cc -O2 -shared -fPIC -o only_avx2.so benchmarks/only_avx2.c
//   LD_PRELOAD=$PWD/only_avx2.so python -m benchmarks ...
//
// The kernel traps each CPUID instruction (the CPU needs the flag cpuid_fault), and this answers.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  unsigned char *instruction = (unsigned char *)registers[REG_RIP];
  if (instruction[0] != 0x0f || instruction[1] != 0xa2) {  // a real fault
    signal(SIGSEGV, SIG_DFL);
    return;
  }
  unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && part == 0) b &= ~0xdc230000u, c &= ~0x5f42u, d &= ~0x03c0010cu;  // AVX-512, AMX
  if (leaf == 7 && part == 1) a = 0;                                                // VNNI, BF16
  registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
  struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, 0) || allow_cpuid(0)) abort();
}
