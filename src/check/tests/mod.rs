mod boundary_cases;
mod fixture;
