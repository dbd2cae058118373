// Whatever comes from a module that tsconfig.json excludes is `any`. The types that tsc would
// guess for those modules are wrong too often: it takes optional settings for required ones.
declare module "*.js";
