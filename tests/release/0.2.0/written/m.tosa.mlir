// Written by vgf-adapter
module attributes {tosa.fbs_version = "1.0.0"} {
  func.func @"main"(%0: tensor<4xf32> {tosa.tensor_name = "x"}) -> (tensor<4xf32> {tosa.tensor_name = "t1"}) attributes {tf.entry_function = {inputs = "x", outputs = "t1"}} {
    %1 = "tosa.abs"(%0) : (tensor<4xf32>) -> (tensor<4xf32>)
    "func.return"(%1) : (tensor<4xf32>) -> ()
  }
}
