module attributes {tosa.description = "TOSA FBS Converted", tosa.fbs_version = "1.0.0"} {
  func.func @main(%arg0: tensor<4xf32> {tosa.tensor_name = "x"}) -> (tensor<4xf32> {tosa.tensor_name = "t1"}) {
    %0 = tosa.abs %arg0 : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
