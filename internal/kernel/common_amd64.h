// Macros for all kernels. Operands are in Go's order, the destination last.

#include "textflag.h"
#include "go_asm.h"

// AHEAD is how many bytes before their use weights are prefetched. A prefetch
// may point past the weights; a load never does.
#define AHEAD 3072

// LINESn prefetches n cache lines from offset at of p on.
#define LINES2(hint, at, p) hint (at)(p); hint (at+64)(p)
#define LINES3(hint, at, p) LINES2(hint, at, p); hint (at+128)(p)
#define LINES4(hint, at, p) LINES3(hint, at, p); hint (at+192)(p)

// SPLAT fills a vector with a 32-bit pattern. It clobbers AX and X0.
#define SPLAT(pattern, v) MOVL $(pattern), AX; VMOVD AX, X0; VPBROADCASTD X0, v

// SUM4 and SUM8 add a vector's floats into its first, in ggml's order. x is the low half of y.
#define SUM4(x, spare) \
	VMOVHLPS x, x, spare; VADDPS spare, x, x; \
	VMOVSHDUP x, spare; VADDSS spare, x, x
#define SUM8(y, x, spare) VEXTRACTF128 $1, y, spare; VADDPS spare, x, x; SUM4(x, spare)

// SUM_FOURS is SUM4 on every 16 bytes of z.
#define SUM_FOURS(z, spare) VPERMILPS $0x4e, z, spare; VADDPS spare, z, z; VMOVSHDUP z, spare; VADDPS spare, z, z

// HALVES fills z's low half with the 64-bit number low, and its high half with high. It clobbers AX and Y0.
#define HALVES(low, high, z) \
	MOVQ $(low), AX; VPBROADCASTQ AX, z; \
	MOVQ $(high), AX; VPBROADCASTQ AX, Y0; VINSERTI64X4 $1, Y0, z, z

// Matrices for VGF2P8AFFINEQB, which shifts and masks bytes in one step. Byte 7-i selects the bits that add up to bit i.
#define LOW_NIBBLE 0x0102040800000000
#define HIGH_NIBBLE 0x1020408000000000
