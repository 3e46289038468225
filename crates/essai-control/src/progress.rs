use std::ops::ControlFlow;

use crate::Error;

/// Hears what fraction of the work is done, now and then, and cancels by breaking.
pub type Observer<'a> = &'a mut dyn FnMut(f64) -> ControlFlow<()>;

/// Tells `observer`, and turns its break into [`Error::Cancelled`].
pub(crate) fn report(observer: Observer<'_>, fraction: f64) -> Result<(), Error> {
    observer(fraction).continue_value().ok_or(Error::Cancelled)
}
