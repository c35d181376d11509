export const Refine = () => null;
