//! Pages of memory, of which only some may be touched. WebAssembly cannot protect the others.

#[cfg(not(target_family = "wasm"))]
pub use guarded::Pages;
#[cfg(target_family = "wasm")]
pub use unguarded::Pages;

#[cfg(not(target_family = "wasm"))]
mod guarded {
    use std::ops::Range;

    use region::{Allocation, Protection};

    pub struct Pages(Allocation);

    impl Pages {
        pub fn size() -> usize {
            region::page::size()
        }

        /// `len` bytes, of which those in `open` are accessible.
        pub fn new(len: usize, open: impl Iterator<Item = Range<usize>>) -> Self {
            // Unlike a CPU, qemu reads the lanes that an AVX2 load masks off.
            let readable = std::env::var_os("KERNLET_READABLE_GUARDS").is_some();
            let guards = if readable { Protection::READ } else { Protection::NONE };
            let mut pages = Self(region::alloc(len, guards).unwrap());
            for range in open {
                assert!(range.end <= len);
                // SAFETY: the range lies in the allocation, which nothing uses yet.
                unsafe {
                    region::protect(pages.start().add(range.start), range.len(), Protection::READ_WRITE)
                }
                .unwrap();
            }
            pages
        }

        pub fn start(&mut self) -> *mut u8 {
            self.0.as_mut_ptr()
        }
    }
}

#[cfg(target_family = "wasm")]
mod unguarded {
    use std::ops::Range;

    #[repr(align(4096))]
    struct Page(#[expect(dead_code, reason = "it is read through pointers")] [u8; 4096]);

    /// The pages are the vector's spare capacity, as an arena fills those that it uses.
    pub struct Pages(Vec<Page>);

    impl Pages {
        pub fn size() -> usize {
            size_of::<Page>()
        }

        pub fn new(len: usize, _open: impl Iterator<Item = Range<usize>>) -> Self {
            Self(Vec::with_capacity(len.div_ceil(Self::size())))
        }

        pub fn start(&mut self) -> *mut u8 {
            self.0.as_mut_ptr().cast()
        }
    }
}
