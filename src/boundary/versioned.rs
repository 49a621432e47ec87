//! Structs that start with their size, so that callers built against any version can pass them.

use super::pointers::{reference, slice, span};
use crate::Result;
use crate::error::ensure;

/// No struct will grow this large; a larger size was never set.
const MAX_STRUCT_SIZE: usize = 4096;

/// A struct's name, and its size in the first release that had it and in this one.
pub(crate) struct Shape {
    pub(crate) kind: &'static str,
    pub(crate) first: usize,
    pub(crate) own: usize,
}

/// # Safety
///
/// The type is `repr(C)`, starts with `struct_size: usize`, has no padding, and any bytes are a
/// value of it.
pub(crate) unsafe trait Versioned: Copy {
    const SHAPE: Shape;

    /// Sets the defaults that are not zero.
    fn set_defaults(&mut self) {}

    /// The defaults.
    fn initial() -> Self {
        // SAFETY: any bytes are a value.
        let mut value: Self = unsafe { std::mem::zeroed() };
        value.set_defaults();
        value
    }
}

/// Implements [`Versioned`], given the last field of the struct's first release, and any defaults.
macro_rules! versioned {
    ($name:ident through $field:ident: $type:ty $(, |$value:ident| $defaults:expr)?) => {
        // SAFETY: the fields are numbers and raw pointers, the first is `struct_size`, and the
        // header is compiled with -Wpadded.
        unsafe impl $crate::boundary::versioned::Versioned for $name {
            const SHAPE: $crate::boundary::versioned::Shape = $crate::boundary::versioned::Shape {
                kind: stringify!($name),
                first: std::mem::offset_of!($name, $field) + size_of::<$type>(),
                own: size_of::<$name>(),
            };
            $(fn set_defaults(&mut self) {
                let $value = self;
                $defaults;
            })?
        }
    };
}
pub(crate) use versioned;

fn check_size(name: &str, size: usize, shape: &Shape) -> Result<usize> {
    let Shape { kind, first, own } = *shape;
    ensure!(
        (first..=MAX_STRUCT_SIZE).contains(&size),
        "{name}.struct_size is {size}, outside [{first}, {MAX_STRUCT_SIZE}]; call {kind}_init first"
    );
    ensure!(
        size >= own || size.is_multiple_of(size_of::<usize>()),
        "{name}.struct_size is {size}, which no release has had; call {kind}_init first"
    );
    Ok(size)
}

// This and its kin are out of line and not generic, since most exported functions have a struct.
#[inline(never)]
unsafe fn stated_size(name: &str, pointer: *const usize, shape: &Shape) -> Result<usize> {
    check_size(name, *reference(name, pointer)?, shape)
}

pub(crate) fn check_reserved(name: &str, reserved: u32) -> Result<()> {
    ensure!(reserved == 0, "{name}.reserved is {reserved}; it must be 0");
    Ok(())
}

/// The body of every `_init`.
pub(crate) unsafe fn init<T: Versioned>(pointer: *mut T, size: usize) -> Result<()> {
    if size != size_of::<T>() || !is_usable(pointer) {
        zero(pointer.cast(), size, &T::SHAPE)?;
    }
    Filled { pointer, size }.set(T::initial());
    Ok(())
}

#[inline(always)]
fn is_usable<T>(pointer: *const T) -> bool {
    !pointer.is_null() && pointer.is_aligned() && pointer.addr() <= usize::MAX - size_of::<T>()
}

/// Whether the struct is this release's, as nearly all are. Then it needs no call to check it.
#[inline(always)]
unsafe fn is_current<T: Versioned>(pointer: *const T) -> bool {
    // SAFETY: the caller vouches for at least the struct's first field.
    is_usable(pointer) && unsafe { pointer.cast::<usize>().read() } == size_of::<T>()
}

#[cold]
#[inline(never)]
unsafe fn zero(pointer: *mut usize, size: usize, shape: &Shape) -> Result<()> {
    span(shape.kind, pointer, 1)?;
    check_size(shape.kind, size, shape)?;
    // SAFETY: the caller vouches for `size` bytes, and the pointer was checked.
    unsafe { pointer.cast::<u8>().write_bytes(0, size) };
    Ok(())
}

/// The first `n_known` of a struct's `size` bytes, if the others are zero.
#[inline(never)]
unsafe fn known_part<'a>(
    name: &str,
    pointer: *const u8,
    size: usize,
    n_known: usize,
) -> Result<&'a [u8]> {
    let (known, unknown) = slice(name, pointer, size)?.split_at(size.min(n_known));
    ensure!(
        unknown.iter().all(|&byte| byte == 0),
        "{name} sets a field that logitkit {} does not know",
        env!("CARGO_PKG_VERSION")
    );
    Ok(known)
}

/// Copies the caller's struct. Fields that it lacks have their defaults, and those that we lack
/// must be zero.
pub(crate) unsafe fn read<T: Versioned>(name: &str, pointer: *const T) -> Result<T> {
    let size = stated_size(name, pointer.cast(), &T::SHAPE)?;
    let known = known_part(name, pointer.cast(), size, size_of::<T>())?;
    let mut value = T::initial();
    // SAFETY: `known` is no longer than `value`, and any bytes are a value.
    unsafe {
        (&raw mut value)
            .cast::<u8>()
            .copy_from(known.as_ptr(), known.len())
    };
    Ok(value)
}

/// [`read`], for a struct that comes with every token.
#[inline(always)]
pub(crate) unsafe fn read_often<T: Versioned>(name: &str, pointer: *const T) -> Result<T> {
    #[cold]
    unsafe fn read_rarely<T: Versioned>(name: &str, pointer: *const T) -> Result<T> {
        read(name, pointer)
    }
    match is_current(pointer) {
        // SAFETY: the caller vouches for the size that the struct states.
        true => Ok(unsafe { pointer.read() }),
        false => read_rarely(name, pointer),
    }
}

/// [`read`], with the defaults for NULL.
pub(crate) unsafe fn read_or_initial<T: Versioned>(name: &str, pointer: *const T) -> Result<T> {
    if pointer.is_null() {
        return Ok(T::initial());
    }
    read(name, pointer)
}

/// Fills in the caller's struct with a result that changed nothing.
pub(crate) unsafe fn write<T: Versioned>(name: &str, pointer: *mut T, value: T) -> Result<()> {
    Filled::new(name, pointer).map(|filled| filled.set(value))
}

/// A struct of the caller's that a call fills in, as far as both know its fields.
pub(crate) struct Filled<T> {
    pointer: *mut T,
    size: usize,
}

impl<T: Versioned> Filled<T> {
    pub(crate) unsafe fn new(name: &str, pointer: *mut T) -> Result<Self> {
        let size = stated_size(name, pointer.cast(), &T::SHAPE)?;
        Ok(Self { pointer, size })
    }

    /// Writes all but `struct_size`, which stays the caller's.
    pub(crate) fn set(&self, value: T) {
        // SAFETY: the constructor's caller vouched for `size` bytes, at least a `usize`.
        unsafe {
            match self.size >= size_of::<T>() {
                true => self.pointer.write_unaligned(value),
                false => {
                    (self.pointer.cast::<u8>()).copy_from((&raw const value).cast(), self.size)
                }
            }
            self.pointer.cast::<usize>().write(self.size);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct in its second release.
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    #[allow(non_camel_case_types)]
    struct grown {
        struct_size: usize,
        old: usize,
        new: usize,
    }
    versioned!(grown through old: usize);

    const WORD: usize = size_of::<usize>();

    fn read_words(words: &[usize]) -> Result<(usize, usize)> {
        // SAFETY: each test's first word is at most the size of its words.
        let value: grown = unsafe { read("params", words.as_ptr().cast()) }?;
        Ok((value.old, value.new))
    }

    #[test]
    fn an_older_callers_missing_fields_have_their_defaults() {
        assert_eq!(read_words(&[2 * WORD, 5, 99]), Ok((5, 0)));
    }

    #[test]
    fn a_newer_callers_extra_fields_must_be_zero() {
        assert_eq!(read_words(&[4 * WORD, 5, 6, 0]), Ok((5, 6)));
        let error = read_words(&[4 * WORD, 5, 6, 1]).unwrap_err();
        assert!(error.to_string().contains("does not know"), "{error}");
    }

    #[test]
    fn a_size_within_a_field_is_refused() {
        let error = read_words(&[3 * WORD - 1, 5, 6]).unwrap_err();
        assert!(error.to_string().contains("no release has had"), "{error}");
    }

    #[test]
    fn a_size_that_was_never_set_is_refused() {
        let error = read_words(&[0, 0, 0]).unwrap_err();
        assert!(
            error.to_string().contains("call grown_init first"),
            "{error}"
        );
    }

    #[test]
    fn results_stay_within_an_older_callers_struct() {
        let mut words = [2 * WORD, 0, 99];
        // SAFETY: the words are longer than their stated size.
        let out = unsafe { Filled::new("result", words.as_mut_ptr().cast()) }.unwrap();
        out.set(grown {
            struct_size: 0,
            old: 1,
            new: 2,
        });
        assert_eq!(words, [2 * WORD, 1, 99]);
    }
}
