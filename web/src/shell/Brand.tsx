export function Brand() {
  return (
    <h1 className="brand">
      <img src="icon.svg" alt="" width={20} height={20} />
      <span>Foretrack</span>
    </h1>
  );
}
