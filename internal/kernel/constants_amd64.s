#include "textflag.h"

#define QUADS2(name, at, a, b) DATA name+(at)(SB)/8, $(a); DATA name+(at+8)(SB)/8, $(b)
#define QUADS4(name, at, a, b, c, d) QUADS2(name, at, a, b); QUADS2(name, at+16, c, d)

// The words 0 to 31.
#define FROM(n) (0x0003000200010000+n*0x0001000100010001)
QUADS4(·counting, 0, FROM(0), FROM(4), FROM(8), FROM(12))
QUADS4(·counting, 32, FROM(16), FROM(20), FROM(24), FROM(28))
GLOBL ·counting(SB), RODATA|NOPTR, $64

// The shifts 0, 0, 0, 4 and 0, 2, 0, 2 of SIX_BITS.
QUADS4(·sixBitShifts, 0, 0, 4<<32, 2<<32, 2<<32)
GLOBL ·sixBitShifts(SB), RODATA|NOPTR, $32

// Byte shuffles. The j-th of pickWord fills each half of a vector with its word j.
#define WORD_AT(j) (0x0100010001000100+j*0x0202020202020202)
#define PICK(j) QUADS4(·pickWord, 32*j, WORD_AT(j), WORD_AT(j), WORD_AT(j), WORD_AT(j))
PICK(0); PICK(1); PICK(2); PICK(3); PICK(4); PICK(5); PICK(6); PICK(7)
GLOBL ·pickWord(SB), RODATA|NOPTR, $256

QUADS2(·evenThenOdd, 0, 0x0e0c0a0806040200, 0x0f0d0b0907050301)
GLOBL ·evenThenOdd(SB), RODATA|NOPTR, $16

// Words 0, 4, 1, 5, 2, 6, 3, 7 of each half.
QUADS4(·interleaveWords, 0, 0x0b0a030209080100, 0x0f0e07060d0c0504, 0x0b0a030209080100, 0x0f0e07060d0c0504)
GLOBL ·interleaveWords(SB), RODATA|NOPTR, $32

// The 32-bit lanes 0, 4, 1, 5, 2, 6, 3, 7, which undo the order that two rounds of packing leave.
QUADS4(·afterPacking, 0, 0|4<<32, 1|5<<32, 2|6<<32, 3|7<<32)
GLOBL ·afterPacking(SB), RODATA|NOPTR, $32

// Shifts that leave low nibbles in a vector's first 16 bytes, and high ones in its second.
QUADS4(·nibbleShifts, 0, 0, 0, 4, 4)
GLOBL ·nibbleShifts(SB), RODATA|NOPTR, $32
