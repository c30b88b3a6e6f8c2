//! Operators that run one after another, and the elementwise ones that every composition needs.

use std::cell::RefCell;
use std::iter;

use anyhow::{Result, bail};

use crate::buffer::Buffer;
use crate::engines::library::{Library, NULL, Objects, Pointer, Unsupported, call};
use crate::problem::Statistic;
use crate::timing::Run;
use crate::workload::{Arithmetic, Dtype, Function};

pub const NO_FLAGS: u32 = 0;

/// Row-major elements of the chain's type.
#[derive(Clone)]
pub struct Tensor {
    pub data: Pointer,
    pub shape: Vec<usize>,
}

impl Tensor {
    pub fn new(data: Pointer, shape: &[usize]) -> Self {
        Self { data, shape: shape.to_vec() }
    }
}

/// `xnn_reduce_operator`.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Reducer {
    Sum = 0,
    Mean = 2,
    MeanSquare = 3,
    Max = 4,
}

impl From<Statistic> for Reducer {
    fn from(statistic: Statistic) -> Self {
        match statistic {
            Statistic::Sum => Self::Sum,
            Statistic::Mean => Self::Mean,
            Statistic::Max => Self::Max,
        }
    }
}

/// The operators in order, and everything they point to. An output that is not given is allocated.
pub struct Chain<'a> {
    pub library: &'a Library,
    dtype: Dtype,
    operators: RefCell<Vec<Pointer>>,
    objects: Objects,
    buffers: RefCell<Vec<Buffer>>,
}

impl<'a> Chain<'a> {
    pub fn new(library: &'a Library, dtype: Dtype) -> Self {
        let (operators, objects, buffers) = Default::default();
        Self { library, dtype, operators, objects, buffers }
    }

    pub fn into_run(mut self) -> Result<Run<'a>> {
        // SAFETY: it takes an operator and an optional thread pool.
        let run: unsafe extern "C" fn(Pointer, Pointer) -> i32 =
            unsafe { self.library.function("xnn_run_operator") }?;
        Ok(Run::new(move || {
            for &operator in self.operators() {
                // SAFETY: the operator is set up on buffers that the chain owns or borrows.
                assert_eq!(unsafe { run(operator, NULL) }, 0, "xnn_run_operator failed");
            }
        }))
    }

    /// Borrows the whole chain, so that a closure which calls it keeps the objects alive.
    fn operators(&mut self) -> &[Pointer] {
        self.operators.get_mut()
    }

    /// # Safety
    /// `constructor` must write an operator to its out-pointer.
    pub unsafe fn create(&self, constructor: impl FnOnce(*mut Pointer) -> Result<()>) -> Result<Pointer> {
        // SAFETY: this is the destructor of operators.
        let operator = unsafe { self.objects.create(self.library, "xnn_delete_operator", constructor) }?;
        self.operators.borrow_mut().push(operator);
        Ok(operator)
    }

    pub fn keep(&self, buffer: Buffer) -> Pointer {
        let pointer = buffer.as_ptr();
        self.buffers.borrow_mut().push(buffer);
        pointer
    }

    pub fn constant(&self, values: &[f32], shape: &[usize]) -> Tensor {
        Tensor::new(self.keep(Buffer::new(values, self.dtype)), shape)
    }

    pub fn tensor(&self, data: Option<Pointer>, shape: &[usize]) -> Tensor {
        Tensor::new(data.unwrap_or_else(|| self.keep(Buffer::floats(shape.iter().product()))), shape)
    }

    /// The `xnn_datatype`.
    fn datatype(&self) -> Result<i32> {
        match self.dtype {
            Dtype::F32 => Ok(1),
            Dtype::F16 => Ok(2),
            Dtype::Bf16 => bail!(Unsupported),
        }
    }

    pub fn unary(&self, function: Function, x: &Tensor, y: Pointer) -> Result<()> {
        let code = match function {
            Function::Relu | Function::Relu6 => 4,
            Function::Exp => 8,
            Function::Gelu => 10,
            Function::HardSwish => 11,
            Function::Log => 13,
            Function::Sigmoid => 16,
            Function::Tanh => 20,
        };
        self.unary_by_code(code, function.clamp().unwrap_or_default(), x, Some(y)).map(drop)
    }

    pub fn rsqrt(&self, x: &Tensor) -> Result<Tensor> {
        self.unary_by_code(15, [0.0; 2], x, None)
    }

    /// `code` is an `xnn_unary_operator`.
    #[rustfmt::skip] // One argument a line would run to pages.
    fn unary_by_code(&self, code: i32, bounds: [f32; 2], x: &Tensor, y: Option<Pointer>) -> Result<Tensor> {
        let (library, datatype, y) = (self.library, self.datatype()?, self.tensor(y, &x.shape));
        let len: usize = x.shape.iter().product();
        // SAFETY: the arguments follow xnnpack.h, and both buffers hold `len` elements.
        unsafe {
            let operator = self.create(|out| call!(library, "xnn_create_unary_elementwise_nc",
                (code, datatype, datatype, bounds.as_ptr(), NULL, NULL, NULL, NO_FLAGS, out)))?;
            call!(library, "xnn_reshape_unary_elementwise_nc", (operator, 1_usize, len, len, len, NULL))?;
            call!(library, "xnn_setup_unary_elementwise_nc", (operator, x.data, y.data))?;
        }
        Ok(y)
    }

    /// Broadcasts as NumPy does. `b` may have fewer axes than `a`.
    #[rustfmt::skip] // One argument a line would run to pages.
    pub fn binary(&self, arithmetic: Arithmetic, a: &Tensor, b: &Tensor, y: Option<Pointer>) -> Result<Tensor> {
        // The `xnn_binary_operator`.
        let code: i32 = match arithmetic {
            Arithmetic::Add => 0,
            Arithmetic::Sub => 1,
            Arithmetic::Mul => 2,
            Arithmetic::Div => 3,
            Arithmetic::Max => 4,
            Arithmetic::Min => 5,
            Arithmetic::SqDiff => 7,
            Arithmetic::Mod => 9,
            Arithmetic::Atan2 => 10,
            Arithmetic::Pow => 11,
        };
        let mut shape = a.shape.clone();
        iter::zip(shape.iter_mut().rev(), b.shape.iter().rev()).for_each(|(len, &other)| *len = other.max(*len));
        let (library, datatype, y) = (self.library, self.datatype()?, self.tensor(y, &shape));
        // SAFETY: the arguments follow xnnpack.h, and the buffers have these shapes.
        unsafe {
            let operator = self.create(|out| call!(library, "xnn_create_binary_elementwise_nd",
                (code, datatype, NULL, NULL, NULL, NO_FLAGS, out)))?;
            call!(library, "xnn_reshape_binary_elementwise_nd",
                (operator, a.shape.len(), a.shape.as_ptr(), b.shape.len(), b.shape.as_ptr(), NULL))?;
            call!(library, "xnn_setup_binary_elementwise_nd", (operator, a.data, b.data, y.data))?;
        }
        Ok(y)
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    pub fn reduce(&self, reducer: Reducer, x: &Tensor, axis: usize, y: Option<Pointer>) -> Result<Tensor> {
        let mut shape = x.shape.clone();
        shape[axis] = 1;
        let (library, datatype, y, axes) = (self.library, self.datatype()?, self.tensor(y, &shape), [axis as i64]);
        // SAFETY: the arguments follow xnnpack.h, where f32 takes no workspace, and the buffers have these shapes.
        unsafe {
            let operator = self.create(|out| call!(library, "xnn_create_reduce_nd",
                (reducer, datatype, NULL, NULL, NO_FLAGS, out)))?;
            call!(library, "xnn_reshape_reduce_nd",
                (operator, axes.len(), axes.as_ptr(), x.shape.len(), x.shape.as_ptr(), NULL, NULL))?;
            call!(library, "xnn_setup_reduce_nd", (operator, NULL, x.data, y.data))?;
        }
        Ok(y)
    }
}
