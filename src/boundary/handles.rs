//! What every handle has in common. To C it is a pointer to an opaque type, and to us a pointer to
//! a boxed [`Guarded`] value.

use super::pointers::{Output, exclusive, reference};
use crate::error::caught;
use crate::memory::try_room_for;
use crate::{Error, ErrorKind, Result};

/// An opaque type of the header.
pub(crate) trait Handle {
    /// What its pointers lead to.
    type Value;
    /// What the header calls an argument of this type.
    const NAME: &str;
}

/// Implements [`Handle`].
macro_rules! handle {
    ($handle:ident holds $value:ty as $name:literal) => {
        impl $crate::boundary::handles::Handle for $handle {
            type Value = $value;
            const NAME: &str = $name;
        }
    };
}
pub(crate) use handle;

/// Makes a handle and stores it at `out`, which is left alone on failure.
pub(crate) unsafe fn create<H: Handle>(
    name: &str,
    out: *mut *mut H,
    make: impl FnOnce() -> Result<H::Value>,
) -> Result<()> {
    let out = Output::one(name, out)?;
    // First, because `make` may do what cannot be undone.
    let room = try_room_for()?;
    out.set(Box::into_raw(Box::write(room, Guarded::new(make()?))).cast());
    Ok(())
}

/// Ends a handle. NULL is fine.
pub(crate) unsafe fn free<H: Handle>(handle: *mut H) {
    let _ = caught(|| {
        if !handle.is_null() {
            // SAFETY: `create` made this box, and the caller gives it up.
            drop(unsafe { Box::from_raw(handle.cast::<Guarded<H::Value>>()) });
        }
        Ok(())
    });
}

/// A handle's value, which other threads may be reading too.
pub(crate) unsafe fn get<'a, H: Handle>(handle: *const H) -> Result<&'a H::Value> {
    get_as(H::NAME, handle)
}

/// [`get`], for an argument with a name of its own.
pub(crate) unsafe fn get_as<'a, H: Handle>(name: &str, handle: *const H) -> Result<&'a H::Value> {
    // SAFETY: `create` and `Guarded::lend` make every `*H`, both from this type.
    unsafe { reference(name, handle.cast::<Guarded<H::Value>>()) }?.get()
}

/// [`get`], where NULL is allowed.
pub(crate) unsafe fn get_optional<'a, H: Handle>(handle: *const H) -> Result<Option<&'a H::Value>> {
    (!handle.is_null()).then(|| get(handle)).transpose()
}

/// A handle that no other call is using.
pub(crate) unsafe fn guarded<'a, H: Handle>(handle: *mut H) -> Result<&'a mut Guarded<H::Value>> {
    guarded_as(H::NAME, handle)
}

/// [`guarded`], for an argument with a name of its own.
pub(crate) unsafe fn guarded_as<'a, H: Handle>(
    name: &str,
    handle: *mut H,
) -> Result<&'a mut Guarded<H::Value>> {
    // SAFETY: `create` made it from this type, since a lent handle is const.
    unsafe { exclusive(name, handle.cast()) }
}

/// A handle's value, which is refused once a panic may have left it half changed.
#[derive(Debug)]
pub(crate) struct Guarded<T> {
    value: T,
    is_changing: bool,
}

impl<T> Guarded<T> {
    /// Starts out sound.
    pub(crate) fn new(value: T) -> Self {
        Self {
            value,
            is_changing: false,
        }
    }

    /// The value, unless it is poisoned.
    pub(crate) fn get(&self) -> Result<&T> {
        if self.is_changing {
            let message = "an earlier internal error poisoned this handle; free it";
            return Err(Error::new(ErrorKind::Internal, message));
        }
        Ok(&self.value)
    }

    /// A panic in `change` poisons the value; an error does not.
    #[inline(always)]
    pub(crate) fn change<R>(&mut self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let result = change(self.begin_change()?);
        self.end_change();
        result
    }

    /// For a call that changes several handles at once. It is poisoned until `end_change`.
    pub(crate) fn begin_change(&mut self) -> Result<&mut T> {
        self.get()?;
        self.is_changing = true;
        Ok(&mut self.value)
    }

    /// Ends what `begin_change` began.
    pub(crate) fn end_change(&mut self) {
        self.is_changing = false;
    }

    /// As a handle that the caller may read, but not free.
    pub(crate) fn lend<H: Handle<Value = T>>(&self) -> *const H {
        std::ptr::from_ref(self).cast()
    }

    /// The value, poisoned or not.
    pub(crate) fn into_inner(self) -> T {
        self.value
    }
}
