// Macros for all kernels. docs/contributing/kernels.md is the guide to these files.
//
// Operands are in Go's order, the destination last. A register's name starts with its kind: r is general, k is
// a mask, x, y and z have 16, 32 and 64 bytes, and v is the instruction set's widest. So xSums is the low half
// of ySums. A register that goes by its number is scratch, or is named by the macro that it is passed to.
// Headers serve both instruction sets through EITHER(avx2, avx512), which their includer defines.

#include "textflag.h"
#include "go_asm.h"
#include "blocks.h"

#define VECTOR EITHER(32, 64) // bytes
#define V0 EITHER(Y0, Z0)
#define V1 EITHER(Y1, Z1)
#define V2 EITHER(Y2, Z2)
#define V3 EITHER(Y3, Z3)
#define V4 EITHER(Y4, Z4)
#define V5 EITHER(Y5, Z5)
#define V6 EITHER(Y6, Z6)
#define V7 EITHER(Y7, Z7)
#define V8 EITHER(Y8, Z8)
#define V9 EITHER(Y9, Z9)
#define V10 EITHER(Y10, Z10)
#define V11 EITHER(Y11, Z11)

// AHEAD is how many bytes before their use weights are prefetched. A prefetch
// may point past the weights; a load never does.
#define AHEAD 6144

// LINESn prefetches n cache lines from offset at of p on.
#define LINES2(hint, at, p) hint (at)(p); hint (at+64)(p)
#define LINES3(hint, at, p) LINES2(hint, at, p); hint (at+128)(p)
#define LINES4(hint, at, p) LINES3(hint, at, p); hint (at+192)(p)

// SPLAT fills a vector with a 32-bit pattern, and SPLAT64 (AVX-512) with one of 64 bits.
// HALVES fills z's low half with one and its high half with another. They clobber AX and Y0.
#define SPLAT(pattern, v) MOVL $(pattern), AX; VMOVD AX, X0; VPBROADCASTD X0, v
#define SPLAT64(pattern, v) MOVQ $(pattern), AX; VPBROADCASTQ AX, v
#define HALVES(low, high, z) SPLAT64(low, z); SPLAT64(high, Y0); VINSERTI64X4 $1, Y0, z, z

// Shuffles of four elements A, B, C and D, named after their result.
#define CDAB 0x4e
#define BADC 0xb1
#define ACBD 0xd8
#define AACC 0xa0
#define ACAC 0x88
#define BDBD 0xdd

// SUM4 and SUM8 add a vector's floats into its first, in ggml's order. x is the low half of y.
#define SUM4(x, spare) VMOVHLPS x, x, spare; VADDPS spare, x, x; VMOVSHDUP x, spare; VADDSS spare, x, x
#define SUM8(y, x, spare) VEXTRACTF128 $1, y, spare; VADDPS spare, x, x; SUM4(x, spare)

// SUM_FOURS is SUM4 on every 16 bytes of z, and SUM_INTEGERS the like for integers.
// SUM_QUARTERS adds to each 16 bytes the other 16 in their half of z.
#define SUM_FOURS(z, spare) VPERMILPS $CDAB, z, spare; VADDPS spare, z, z; VMOVSHDUP z, spare; VADDPS spare, z, z
#define SUM_INTEGERS(v, spare) VPSHUFD $CDAB, v, spare; VPADDD spare, v, v; VPSHUFD $BADC, v, spare; VPADDD spare, v, v
#define SUM_QUARTERS(z, spare) VSHUFF32X4 $BADC, z, z, spare; VADDPS spare, z, z

// Matrices for VGF2P8AFFINEQB, which shifts and masks bytes in one step. Byte 7-i selects the bits that add up to bit i.
#define LOW_NIBBLE 0x0102040800000000
#define HIGH_NIBBLE 0x1020408000000000
