"""References for the metrics and the benchmarks, which `splatscore protocols NAME` prints.

A benchmark's title and venue are those in its authors' repository, which for some papers names only the preprint.
"""

SSIM = "Wang et al., Image Quality Assessment: From Error Visibility to Structural Similarity, IEEE TIP 2004"
MS_SSIM = "Wang et al., Multiscale Structural Similarity for Image Quality Assessment, Asilomar 2003"
LPIPS = "Zhang et al., The Unreasonable Effectiveness of Deep Features as a Perceptual Metric, CVPR 2018"
VGG = "Simonyan and Zisserman, Very Deep Convolutional Networks for Large-Scale Image Recognition, ICLR 2015"
ALEXNET = "Krizhevsky et al., ImageNet Classification with Deep Convolutional Neural Networks, NeurIPS 2012"
SCIKIT_IMAGE = "van der Walt et al., scikit-image: Image Processing in Python, PeerJ 2014"
MIP_NERF = (
    "Barron et al., Mip-NeRF: A Multiscale Representation for Anti-Aliasing Neural Radiance Fields, arXiv:2103.13415"
)

FSGS = "Zhu et al., FSGS: Real-Time Few-Shot View Synthesis using Gaussian Splatting, arXiv:2312.00451"
DNGAUSSIAN = (
    "Li et al., DNGaussian: Optimizing Sparse-View 3D Gaussian Radiance Fields with Global-Local Depth "
    "Normalization, CVPR 2024"
)
REGNERF = (
    "Niemeyer et al., RegNeRF: Regularizing Neural Radiance Fields for View Synthesis from Sparse Inputs, CVPR 2022"
)
PIXELSPLAT = (
    "Charatan et al., pixelSplat: 3D Gaussian Splats from Image Pairs for Scalable Generalizable 3D Reconstruction, "
    "CVPR 2024"
)
NOPOSPLAT = (
    "Ye et al., No Pose, No Problem: Surprisingly Simple 3D Gaussian Splats from Sparse Unposed Images, "
    "arXiv:2410.24207"
)
FOUR_D_GAUSSIANS = "Wu et al., 4D Gaussian Splatting for Real-Time Dynamic Scene Rendering, CVPR 2024"
DYCHECK = "Gao et al., Monocular Dynamic View Synthesis: A Reality Check, NeurIPS 2022"
SCANNETPP = "Yeshwanth et al., ScanNet++: A High-Fidelity Dataset of 3D Indoor Scenes, ICCV 2023"
NERF_W = (
    "Martin-Brualla et al., NeRF in the Wild: Neural Radiance Fields for Unconstrained Photo Collections, CVPR 2021"
)
NERFBASELINES = (
    "Kulhanek and Sattler, NerfBaselines: Consistent and Reproducible Evaluation of Novel View Synthesis Methods, "
    "arXiv:2406.17345"
)
MONOGS = "Matsuki et al., Gaussian Splatting SLAM, CVPR 2024"
SPLATAM = "Keetha et al., SplaTAM: Splat, Track & Map 3D Gaussians for Dense RGB-D SLAM, CVPR 2024"

FOR_METRICS = {
    "ssim": (SSIM,),
    "ssim_sk": (SSIM, SCIKIT_IMAGE),
    "ms_ssim": (MS_SSIM,),
    "lpips": (LPIPS,),
    "avge": (MIP_NERF,),
}
"""PSNR, MSE and MAE are textbook quantities, and need no reference."""
FOR_NETWORKS = {"vgg": VGG, "alex": ALEXNET}
