//! The operators, and the patterns that rewrites look for, each with operands that mostly fit.
//!
//! A recipe is steps between `;`. A step is its possible operators, with `|` between them, and then words:
//!
//! | Word | Meaning |
//! |---|---|
//! | `x`, `$0` | The recipe's input, and the result of its first step |
//! | `0.5`, `[0,2]` | That number in the first operand's type, and that list of integers |
//! | `like` | An operand that is [drawn](super::operands) to fit the first. With `?` it may be absent |
//! | `axis=` | An attribute that is drawn, or absent. With `!` it is never absent |
//! | `axis=1`, `axes=[1]` | An attribute of that value |
//! | `+`, `++` | Perhaps one more output, and two more for certain |
//! | `$0.1` | The second output of the first step |
//! | `u8:like`, `f32:0.5` | That operand in that type |

pub const RECIPES: &[&str] = &[
    "Add|Sub|Mul|Div|Pow|PRelu|Mod x like fmod=",
    "Add|Mul x like; Add|Mul|Sub|Div $0 like; Relu|Sigmoid|Identity $1",
    "Min|Max|Sum|Mean|Concat x like like? axis=",
    "Abs|Ceil|Cos|Erf|Exp|Floor|Log|Neg|Reciprocal|Round|Sin|Sqrt|Sign|Tan|Atan|Identity x",
    "Relu|Sigmoid|Tanh|HardSwish|Mish|Softplus|Softsign|Gelu|IsNaN|IsInf x approximate=",
    "Elu|Selu|Celu|LeakyRelu|HardSigmoid|Swish|ThresholdedRelu x alpha= beta=",
    "Clip x scalar? scalar?",
    "Dropout x scalar? +",
    "Equal|Less|LessOrEqual|Greater|GreaterOrEqual x like; Where $0 x like",
    "Less x like; And|Or|Xor $0 mask; Not $1",
    "BitwiseAnd|BitwiseOr|BitwiseXor|CastLike x like",
    "Cast x to=!",
    "Shape x start= end=; ConstantOfShape|Size $0 value=",
    "Constant value=!",
    "Reshape x regrouped allowzero=",
    "Shape x start= end=; Gather $0 [0]; Concat $1 [-1] axis=0; Reshape x $2 allowzero=",
    "Expand|Tile x lengths",
    "Flatten|Softmax|LogSoftmax|Hardmax|LpNormalization x axis= p=",
    "Squeeze|Unsqueeze x axes? axes=",
    "Transpose x perm=",
    "Slice x one one axis? one?",
    "Slice x integers integers",
    "Split x halves? axis= num_outputs=2 +",
    "Concat x x axis=!",
    "Gather|GatherElements x indices axis=",
    "GatherND x indices batch_dims=",
    "ScatterElements x places like axis= reduction=",
    "GatherND x [0]; ScatterND x [0] $0 reduction=",
    "ScatterND x indices like reduction=",
    "Range scalar scalar scalar",
    "CumSum|Trilu x integer? exclusive= reverse= upper=",
    "NonZero x",
    "TopK x one axis= largest= sorted= +",
    "OneHot indices integer [0,1] axis=",
    "RandomNormalLike|RandomUniformLike|Bernoulli|EyeLike x seed=! dtype= k=",
    "RandomNormal|RandomUniform shape=! seed=! dtype=",
    "ReduceSum|ReduceMean|ReduceMax|ReduceMin|ReduceProd x axes? axes= keepdims= noop_with_empty_axes=",
    "ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceSumSquare x axes? axes= keepdims=",
    "ArgMax|ArgMin x axis= keepdims= select_last_index=",
    "MatMul x matrix; Add $0 like; Relu|Gelu|Identity $1; Add|Mul $2 like",
    "MatMul x matrix; MatMul x matrix; MatMul x matrix",
    "Transpose x perm=; MatMul x $0",
    "Gemm x matrix like? transA= transB= alpha= beta=; Relu $0",
    "Einsum x like? equation=!",
    "LayerNormalization|RMSNormalization x row row? axis= epsilon= + +",
    "Add x like; LayerNormalization $0 row row?",
    "InstanceNormalization|GroupNormalization x channels channels num_groups=! epsilon=",
    "BatchNormalization x channels channels channels channels epsilon=",
    "Attention x same same mask? is_causal=",
    "Attention x same same mask? same? same? is_causal= scale= softcap= q_num_heads= kv_num_heads= + +",
    "RotaryEmbedding x angles angles interleaved= rotary_embedding_dim=",
    "RotaryEmbedding x table table indices num_heads=",
    "LSTM x gates4 state4 bias8? counts? hidden_size=2 direction= layout= clip= + +",
    "GRU x gates3 state3 bias6? counts? hidden_size=2 direction= layout= linear_before_reset= +",
    "Conv|ConvTranspose x filters channels? strides= dilations= pads= auto_pad= group= output_padding=",
    "ConvTranspose x filters strides= output_shape=; Add|Mul $0 planes; Sigmoid $1",
    "Conv x filters channels? pads=; BatchNormalization $0 channels channels channels channels; Relu $1",
    "Conv x filters channels? auto_pad=!; Mul|Add|Sub|Div $0 planes; Add $1 x; Relu|HardSwish $2",
    "Mul|Add|LeakyRelu x planes; Conv|ConvTranspose $0 filters pads=; Concat $1 x axis=1",
    "Pad x margins scalar? mode=; Conv $0 filters strides=",
    "Conv x filters auto_pad=!; Relu $0; Conv $1 filters strides= pads=; Conv $2 filters; Add $3 like",
    "GlobalAveragePool|GlobalMaxPool x; Sigmoid $0; Mul x $1; Conv $2 filters",
    "MaxPool|AveragePool x kernel_shape=! strides= dilations= pads= auto_pad= ceil_mode= count_include_pad=",
    "DepthToSpace|SpaceToDepth x blocksize=!",
    "Pad x margins scalar? axes? mode=",
    "Resize x absent scales mode= nearest_mode= coordinate_transformation_mode= antialias=; Add $0 like",
    "Resize x absent absent lengths mode= keep_aspect_ratio_policy= exclude_outside= cubic_coeff_a= axes=",
    "Upsample x scales mode=",
    "Sigmoid|HardSigmoid x; Mul x $0",
    "Add x 3; Clip $0 0 6; Mul x $1; Div $2 6",
    "Div x 1.4142135; Erf $0; Add $1 1; Mul x $2; Mul $3 0.5",
    "ReduceMean x axes=[-1]; Sub x $0; Pow $1 2; ReduceMean $2 axes=[-1]; Add $3 0.001; Sqrt $4; Div $1 $5; \
     Mul $6 row; Add $7 row",
    "Pow x 2; ReduceMean $0 axes=[-1]; Add $1 0.001; Sqrt $2; Reciprocal $3; Mul x $4; Mul $5 row",
    "Transpose same perm=[0,1,3,2]; MatMul x $0; Mul|Div $1 scalar; Add $2 like; Softmax $3 axis=-1; MatMul $4 x",
    "MatMul x matrix; Softmax $0 axis=; MatMul $1 matrix",
    "QuantizeLinear x f32:0.02 i8:scalar?; DequantizeLinear $0 f32:scalar scalar?",
    "QuantizeLinear x f32:channels u8:channels? axis=; DequantizeLinear $0 f32:channels channels? axis=",
    "QuantizeLinear|DequantizeLinear x f32:like i8:like? axis= block_size=",
    "Cast x to=2; MatMulInteger $0 i8:matrix like? i8:scalar?",
    "Cast x to=3; Transpose $0 perm=; QLinearMatMul $0 f32:0.1 like $1 f32:0.1 scalar f32:2 u8:scalar",
    "Cast x to=2; ConvInteger $0 filters scalar? channels? strides= dilations= pads= auto_pad= group=",
    "Cast x to=3; QLinearConv $0 f32:0.1 scalar filters f32:0.1 channels f32:2 scalar i32:channels? pads= group=",
    "DynamicQuantizeLinear x ++; MatMulInteger $0 i8:matrix $0.2; Cast $1 to=1; Mul $0.1 0.01; Mul $2 $3; \
     Add $4 like; Add|Mul $5 like; Relu|Gelu $6",
    "DynamicQuantizeLinear x ++; ConvInteger $0 filters $0.2 scalar? pads=; Cast $1 to=1; Mul $0.1 0.01; \
     Mul $2 $3; Add $4 planes; Add $5 like; Relu $6",
    "com.microsoft.DynamicQuantizeMatMul x i8:matrix f32:0.1 i8:scalar? scalar?; Add $0 like",
    "Cast x to=2; com.microsoft.MatMulIntegerToFloat $0 matrix f32:0.1 f32:0.1 like? scalar? f32:scalar?",
    "Cast x to=2; com.microsoft.QGemm $0 f32:0.1 scalar matrix f32:0.1 scalar i32:scalar? f32:2? scalar? \
     transA= transB= alpha=",
    "Cast x to=2; com.microsoft.QLinearAdd|com.microsoft.QLinearMul $0 f32:0.1 scalar? like f32:0.2 scalar? \
     f32:0.3 scalar?",
    "Cast x to=3; com.microsoft.QLinearAveragePool|com.microsoft.QLinearGlobalAveragePool $0 f32:0.1 scalar \
     f32:0.2 scalar kernel_shape=! strides= pads= ceil_mode= count_include_pad= channels_last=",
    "Cast x to=2; com.microsoft.QLinearSigmoid|com.microsoft.QLinearLeakyRelu|com.microsoft.QLinearSoftmax $0 \
     f32:0.1 scalar? f32:0.01 scalar? alpha= axis= opset=13",
    "Cast x to=2; com.microsoft.QLinearConcat f32:0.1 u8:3 $0 f32:0.1 u8:3 $0 f32:0.2 u8:scalar axis=!",
];
