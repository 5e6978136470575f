import { Empty } from "../ui/states";

export default function FlowScreen() {
  return <Empty title="Flow" />;
}
